package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

// printTable aligns rows under header, which may be nil. Cells may hold text that
// users sent, so each is escaped: it cannot break a row or a column, or control the
// terminal.
func printTable(w io.Writer, header []string, rows [][]string) {
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = terminal.Printable(strings.ReplaceAll(cell, "\t", `\t`))
		}
		fmt.Fprintln(tw, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = tw.Flush() // as with Fprintln, a closed output has nowhere to be reported
}
