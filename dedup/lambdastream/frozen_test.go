package lambdastream_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
)

// Stored records and marks are named after a record's id, and hold a fingerprint of its
// payload. If either changed, a replay across an upgrade would run again or be rejected.
// So each line of a .txt file, which is an id and a payload, must stay as it is.
func TestIDsAndPayloadsNeverChange(t *testing.T) {
	for _, source := range []string{"kinesis", "dynamodb", "kafka"} {
		r := newRig(t)
		r.cfg.Decode = dedup.Text
		var seen []string
		h := r.serve(dedup.New(r.cfg, dedup.Leased(&r.store, func(_ context.Context, m dedup.Message[string]) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			seen = append(seen, m.ID+" "+m.Body)
			return nil
		})))
		r.settle(h, readTestdata(t, source+".json"))
		slices.Sort(seen)
		expect(t, source, seen, strings.Split(strings.TrimSpace(string(readTestdata(t, source+".txt"))), "\n")...)
	}
}

func readTestdata(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
