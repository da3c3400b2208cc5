// Package terminal makes text from messages and functions safe to print.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable returns s as one line that is safe to show on a terminal: control characters other
// than tab, direction overrides and invalid UTF-8 are written as Go escapes.
func Printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case r == '\t' || strconv.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

// PrintableJSON returns JSON with the same value as text, in which whatever a terminal
// would act on or hide is escaped. JSON itself allows DEL, C1 controls and direction overrides.
func PrintableJSON(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r < ' ' || strconv.IsGraphic(r) { // in JSON, a raw character below a space is indentation
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}
