package main

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

// printJSON writes a value as JSON that is safe to show on a terminal.
func printJSON(w io.Writer, v any) error {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(w, terminal.PrintableJSON(text.String()))
	return err
}
