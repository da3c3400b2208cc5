package canon_test

import (
	"strings"
	"testing"

	"github.com/sqsonce/sqsonce/internal/canon"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestCanonicalForm(t *testing.T) {
	var s canon.Scanner // shared, as it is within a batch
	for in, want := range map[string]string{
		" {\r\n\t\"b\" : 2 , \"a\" : 1 }\n":     `{"a":1,"b":2}`,
		`{"z":{"b":[{"d":1,"c":2}],"a":{}}}`:    `{"z":{"a":{},"b":[{"c":2,"d":1}]}}`,
		`{"\u0062":1,"a":2,"B":3,"":4}`:         `{"":4,"B":3,"a":2,"b":1}`,
		`{"a":10,"b":2,"\u0061":1e1}`:           `{"a":1e1,"b":2}`,
		`[3,1,[],true,false,null]`:              `[3,1,[],true,false,null]`,
		`"\u00e9\/\u000a\u001F\"\\<\u2028"`:     "\"é/\\n\\u001f\\\"\\\\<\u2028\"",
		`["\ud83d\ude00","\ud800"]`:             "[\"😀\",\"\uFFFD\"]",
		`[100,1e2,1.00E+2,1000e-1]`:             `[1e2,1e2,1e2,1e2]`,
		`[0,-0,0.00,0e9,-0.050,1e400]`:          `[0,0,0,0,-5e-2,1e400]`,
		`[9007199254740993,0.1000000000000001]`: `[9007199254740993,1000000000000001e-16]`,
		nested(canon.MaxDepth):                  nested(canon.MaxDepth),
	} {
		if got, err := s.Scan([]byte(in), &canon.Fields{}); err != nil || string(got) != want {
			t.Errorf("Scan(%s) = %s, %v; want %s", in, got, err, want)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	var (
		s      canon.Scanner
		fields canon.Fields
	)
	add(t, &fields, "order.sku", true)
	for in, want := range map[string]string{
		"":                                      "empty",
		" \n":                                   "empty",
		`{"a":1`:                                "not valid JSON",
		`{"a":`:                                 "not valid JSON",
		`{"a":1,}`:                              "not valid JSON",
		`{1:2}`:                                 "not valid JSON",
		`[1}`:                                   "not valid JSON",
		`[01]`:                                  "not valid JSON",
		`{"a":x}`:                               "at byte 6",
		`{} {}`:                                 "ends at byte 2",
		"\"\xff\"":                              "UTF-8",
		`[{"a":1,"b":2,"\u0061":3}]`:            `"a" is repeated`,
		`{"order":{"sku":1,"sku":2}}`:           `"sku" is repeated`,
		`{"order":{"sku":1},"order":{"sku":2}}`: `"order" is repeated`,
		`{"Order":{}}`:                          "another letter case",
		`{"order":{"s\u212au":1}}`:              "another letter case", // the Kelvin sign
		`1e401`:                                 "exponent",
		`1e-99999999999999999999`:               "exponent",
		strings.Repeat("1", 401):                "longer than 400",
		nested(canon.MaxDepth + 1):              "deeper than 128",
	} {
		if _, err := s.Scan([]byte(in), &fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Scan(%q): %v; want %q", in, err, want)
		}
		if got, err := s.Scan([]byte(`{"b":1,"a":2}`), &fields); err != nil || string(got) != `{"a":2,"b":1}` {
			t.Errorf("after %q, Scan = %s, %v", in, got, err)
		}
	}
}

func add(t *testing.T, fields *canon.Fields, path string, omit bool) int {
	t.Helper()
	slot, err := fields.Add(path, omit)
	if err != nil {
		t.Fatal(err)
	}
	return slot
}

func TestFieldsArePickedAndOmitted(t *testing.T) {
	var (
		s      canon.Scanner
		fields canon.Fields
	)
	id, dotted := add(t, &fields, "order.id", true), add(t, &fields, `a\.b`, false)
	if again := add(t, &fields, "order.id", false); again != id {
		t.Errorf("one path has slots %d and %d", id, again)
	}
	got, err := s.Scan([]byte(`{"order":{"n":1,"id" : 4.20e1},"id":7,"a.b":{"y":1, "x":2},"list":[{"order":{"id":8}}]}`), &fields)
	if want := `{"a.b":{"x":2,"y":1},"id":7,"list":[{"order":{"id":8}}],"order":{"n":1}}`; err != nil || string(got) != want {
		t.Fatalf("Scan = %s, %v; want %s", got, err, want)
	}
	for slot, want := range map[int][2]string{id: {"4.20e1", "42"}, dotted: {`{"y":1, "x":2}`, `{"x":2,"y":1}`}} {
		if v := s.Value(slot); [2]string{string(v.Raw), string(v.Canonical)} != want {
			t.Errorf("Value(%d) = %s, want %s", slot, v, want)
		}
	}

	_, err = s.Scan([]byte(`{}`), &fields)
	if v := s.Value(id); err != nil || len(v.Raw)+len(v.Canonical) > 0 {
		t.Errorf("the next document gave %s, %v; want an absent field", v, err)
	}
}

func TestWrongPathsAreRefused(t *testing.T) {
	for _, path := range []string{"", ".", "a.", ".a", "a..b", "\xff"} {
		if _, err := new(canon.Fields).Add(path, false); err == nil {
			t.Errorf("Add(%q) succeeded", path)
		}
	}
}

func TestScalar(t *testing.T) {
	for raw, want := range map[string]string{
		`42`: "42", `42.0`: "42", `4.2e1`: "42", `"42"`: "42", `"42.0"`: "42.0",
		`42e2`: "4200", `-4.25`: "-4.25", `42e-2`: "0.42", `42e-3`: "0.042", `-0.0`: "0",
		`9007199254740993`: "9007199254740993", `false`: "false", `"caf\u00e9"`: "café",
	} {
		if got, err := canon.Scalar([]byte(raw)); err != nil || got != want {
			t.Errorf("Scalar(%s) = %q, %v; want %q", raw, got, err, want)
		}
	}
	for raw, want := range map[string]string{
		``: "is missing", `null`: "is null", `{}`: "is not a", `[]`: "is not a", `"\udc00"`: "lone surrogate", `1e999`: "out of range",
	} {
		if _, err := canon.Scalar([]byte(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Scalar(%s): %v; want %q", raw, err, want)
		}
	}
}

func TestTrimBOM(t *testing.T) {
	if got := string(canon.TrimBOM([]byte("\uFEFF\"\uFEFF\""))); got != "\"\uFEFF\"" {
		t.Errorf("TrimBOM = %q, want only the leading mark gone", got)
	}
}
