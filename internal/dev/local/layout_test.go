package local

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOneTableHoldsRecordsAndData(t *testing.T) {
	cfg := Config{Layout: "key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD", OneTable: true, Workers: 1}
	read := func(text string) ([]Item, error) {
		name := filepath.Join(t.TempDir(), "seed.json")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return cfg.ReadSeed(name)
	}
	if _, err := read(`{"PK":"a"}`); err == nil || !strings.Contains(err.Error(), `"SK"`) {
		t.Errorf("an item with no sort key gave %v", err)
	}
	seed, err := read(`[{"PK":"a","SK":"2"},{"PK":"a","SK":"1","n":1},{"PK":"DEDUP#orders#1","SK":"RECORD"}]`)
	if err != nil {
		t.Fatal(err)
	}
	cfg.Seed = seed
	h := start(t, cfg)
	if h.DataTable != h.DedupTable || !slices.Contains(h.environment(""), "DEDUP_LAYOUT="+cfg.Layout) {
		t.Errorf("the function is given %v", h.environment(""))
	}
	var out strings.Builder
	h.run().Print(&out)
	if want := "DATA_TABLE: 2\n  a  1  {\"n\":1}\n  a  2  {}\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("want %q at the end of:\n%s", want, &out)
	}
	if (Config{OneTable: true}).Validate() == nil {
		t.Error("one table was accepted with no way to tell its records")
	}
}
