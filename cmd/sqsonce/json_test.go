package main

import (
	"strings"
	"testing"
)

func TestJSONHoldsNoControlCharacters(t *testing.T) {
	var out strings.Builder
	if err := printJSON(&out, "é\x1b\x7f\u009b"); err != nil || out.String() != `"é\u001b\u007f\u009b"`+"\n" {
		t.Errorf("printed %q, %v", out.String(), err)
	}
}
