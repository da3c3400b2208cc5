package terminal

import "testing"

func TestPrintable(t *testing.T) {
	if got, want := Printable("é\t'\\ \x1b\r\n\u009b\u202e\xff"), "é\t'\\ "+`\x1b\r\n\u009b\u202e\xff`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
