package canon_test

import (
	"bytes"
	"encoding/json"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sqsonce/sqsonce/internal/canon"
)

// exact is a number in lowest terms, such as "3/2".
type exact string

// An oracle reads JSON with encoding/json and math/big, sharing no code with canon.
type oracle struct {
	dec     *json.Decoder
	limited bool
	refused bool
	numbers []string // as spelt
}

// read returns what data means, and whether it is unambiguous and, if limited, within the limits.
func read(data []byte, limited bool) (value any, numbers []string, ok bool) {
	if !utf8.Valid(data) || !json.Valid(data) {
		return nil, nil, false
	}
	o := oracle{dec: json.NewDecoder(bytes.NewReader(data)), limited: limited}
	o.dec.UseNumber()
	value = o.value(1)
	return value, o.numbers, !o.refused
}

func (o *oracle) value(level int) any {
	token, _ := o.dec.Token() // the document is valid
	switch token := token.(type) {
	case json.Number:
		return o.number(string(token))
	case json.Delim:
		o.refused = o.refused || level > 128
		array, object := []any{}, map[any]any{}
		for o.dec.More() {
			v := o.value(level + 1)
			if token == '[' {
				array = append(array, v)
				continue
			}
			earlier, repeated := object[v]
			object[v] = o.value(level + 1)
			o.refused = o.refused || repeated && !reflect.DeepEqual(earlier, object[v])
		}
		if _, _ = o.dec.Token(); token == '[' {
			return array
		}
		return object
	}
	return token
}

func (o *oracle) number(s string) exact {
	o.numbers = append(o.numbers, s)
	_, exponent, _ := strings.Cut(strings.ToLower(s), "e")
	if e, ok := new(big.Int).SetString(exponent, 10); o.limited && (len(s) > 400 || ok && e.CmpAbs(big.NewInt(400)) > 0) {
		o.refused = true
		return ""
	}
	r, _ := new(big.Rat).SetString(s)
	return exact(r.RatString())
}

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		`{"b":[1.50,-0,1e2,10.0],"a":{"\u0061":"\ud83d\ude00\n"},"":null}`, `{"a":1,"\u0061":2}`, `["\ud800\u0041","\udc00\ud800"]`,
		`[1e400,1e-400]`, `1e401`, `1e999999999`, `[1844674407370955161.5e1, 1e19, 1e20, -1.0]`, `{"a":1} x`, "\"\xff\"", `[true,]`,
		`{"a":{"x":1,"y":[2]},"b":0,"a":{"y":[2.0],"x":1,"x":1}}`, `{"a":1,"a":1,"a":"1"}`,
		nested(128), nested(129), strings.Repeat("9", 400), strings.Repeat("9", 401),
	} {
		f.Add([]byte(seed))
	}
}

func FuzzScan(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var s canon.Scanner
		want, _, ok := read(data, true)
		out, err := s.Scan(data, &canon.Fields{})
		if ok != (err == nil) {
			t.Fatalf("Scan: %v; the oracle accepts it: %t", err, ok)
		}
		if !ok {
			return
		}
		if got, _, ok := read(out, false); !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s means %v, want %v", out, got, want)
		}

		// encoding/json orders members and escapes strings in its own way.
		var v any
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		if err := dec.Decode(&v); err != nil {
			t.Fatal(err)
		}
		respelt, _ := json.MarshalIndent(v, "", " ")
		first := string(out)
		if again, err := s.Scan(respelt, &canon.Fields{}); err != nil || string(again) != first {
			t.Fatalf("respelt, it gives %s, %v; want %s", again, err, first)
		}
	})
}

func FuzzPlainIntegers(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		out := canon.PlainIntegers(data)
		want, _, ok := read(data, true)
		if !ok {
			return
		}
		got, numbers, ok := read(out, true)
		if !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s means %v, want %v", out, got, want)
		}
		for _, n := range numbers {
			if r, _ := new(big.Rat).SetString(n); r.IsInt() && (r.Num().IsInt64() || r.Num().IsUint64()) && n != r.RatString() {
				t.Fatalf("%s is left in %s", n, out)
			}
		}
	})
}
