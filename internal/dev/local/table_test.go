package local

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

func fileWith(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "file.json")
	save(t, name, text)
	return name
}

func withTables(specs ...string) (Config, error) {
	cfg := Config{Workers: 1}
	for _, spec := range specs {
		table, err := ParseTable(spec)
		if err != nil {
			return cfg, err
		}
		cfg.Tables = append(cfg.Tables, table)
	}
	return cfg, cfg.Validate()
}

func TestOwnTablesAreSeededAndShown(t *testing.T) {
	t.Parallel()
	cfg, err := withTables("LINES=order,line:N", "DATA_TABLE=n:N")
	if err != nil {
		t.Fatal(err)
	}
	if err := cfg.AddSeed("LINES", fileWith(t, `{"order":"o","line":"1"}`)); err == nil || !strings.Contains(err.Error(), `a number "line"`) {
		t.Errorf("a string for a number key gave %v", err)
	}
	for table, text := range map[string]string{"LINES": `[{"order":"o","line":10},{"order":"o","line":9,"a":1}]`, "DATA_TABLE": `{"n":7}`} {
		if err := cfg.AddSeed(table, fileWith(t, text)); err != nil {
			t.Fatal(err)
		}
	}
	h := start(t, cfg)
	if !slices.Contains(h.environment(""), "LINES="+h.Tables[0].Name) {
		t.Errorf("the function is given %v", h.environment(""))
	}
	var out strings.Builder
	h.run().Print(&out)
	if want := "DATA_TABLE: 1\n  7  {}\n\nItems in LINES: 2\n  o  9  {\"a\":1}\n  o  10  {}\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("want %q at the end of:\n%s", want, &out)
	}
}

func TestOnlyTheRunThatCreatedATableDeletesIt(t *testing.T) {
	t.Parallel()
	cfg, err := withTables(fileWith(t, `{"TableName":"fixed","KeySchema":[{"AttributeName":"id","KeyType":"HASH"}],
		"AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"},{"AttributeName":"sku","AttributeType":"S"}],
		"GlobalSecondaryIndexes":[{"IndexName":"by-sku","KeySchema":[{"AttributeName":"sku","KeyType":"HASH"}],"Projection":{"ProjectionType":"ALL"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	cfg.Name, cfg.Command, cfg.Endpoint = "bare", []string{bare}, endpoint
	var runs [2]*Runner
	for i := range runs {
		if runs[i], err = Create(t.Context(), cfg); err != nil {
			t.Fatal(err)
		}
	}
	describeAfter := func(r *Runner) (*dynamodb.DescribeTableOutput, error) {
		if err := r.Close(); err != nil {
			t.Fatal(err)
		}
		return r.dynamo.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: new("fixed")})
	}
	if out, err := describeAfter(runs[1]); err != nil || len(out.Table.GlobalSecondaryIndexes) != 1 {
		t.Errorf("want the table and its index to outlast the second run; got %+v, %v", out, err)
	}
	if _, err := describeAfter(runs[0]); err == nil {
		t.Error("the table outlasted the run that created it")
	}
}

func TestTableRefusals(t *testing.T) {
	for want, specs := range map[string][]string{
		"want ENV=PK":             {"orders"},
		":S, :N or :B":            {"A=id:int"},
		"at most one sort key":    {"A=a,b,c"},
		"two tables are called A": {"A=a", "A=b"},
		"always created":          {"DEDUP_TABLE=id"},
		`unknown field "Table"`:   {fileWith(t, `{"Table":{}}`)},
		"want a KeySchema":        {fileWith(t, `{"TableName":"orders"}`)},
	} {
		if _, err := withTables(specs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", specs, err, want)
		}
	}
}
