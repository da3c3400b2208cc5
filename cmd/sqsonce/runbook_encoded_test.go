package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
)

func TestRunbookCorrectionOfAnEncodedBody(t *testing.T) {
	c := newCheckout(t)
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write([]byte(firstOrder))
	c.must(errors.Join(err, w.Close()))
	encoded := base64.StdEncoding.EncodeToString(compressed.Bytes())

	c.deploy(dedup.Config{Unwrap: []dedup.Unwrapper{dedup.Base64(), dedup.Gzip()}}, dedup.Leased(c.store, c.handle))
	c.fail["charge"] = dedup.Permanent(errors.New("too much"))
	c.send(encoded, "permanent")
	if body := c.expect(0, "dlq body --id payments#o-1"+inPayments); body != encoded {
		t.Errorf("the body is %q, want it as it came: %q", body, encoded)
	}
	if out := c.expect(0, "dlq list --contains cents"+inPayments); strings.Contains(out, "payments#o-1") {
		t.Errorf("--contains saw inside the body:\n%s", out)
	}

	dir := t.TempDir()
	t.Chdir(dir)
	c.must(os.WriteFile(filepath.Join(dir, "order.json"), []byte(correctedOrder), 0o600))
	c.expect(0, "dlq fix --id payments#o-1 --body order.json -y"+inPayments)
	c.deliver("processed")
	c.wantEffects("charge 90", "email 90")
}
