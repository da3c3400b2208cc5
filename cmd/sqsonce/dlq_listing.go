package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
	"github.com/sqsonce/sqsonce/internal/stream"
	"github.com/sqsonce/sqsonce/internal/text"
)

// cellSize bounds the text in a cell of a listing.
const cellSize = 80

// A column is one of a listing's. An optional one is left out if no row fills it.
type column struct {
	name     string
	optional bool
	cell     func(dlq.Letter) string
}

var letterColumns = []column{
	{"ID", false, func(l dlq.Letter) string { return l.ID }},
	{"SENT", false, func(l dlq.Letter) string { return l.Sent.Format(time.RFC3339) }},
	{"RECORD", true, func(l dlq.Letter) string { return text.Clip(l.RecordID, cellSize) }},
	{"STEP", true, func(l dlq.Letter) string { return l.StepID }},
	{"STREAM", true, streamCell},
	{"POSITION", true, positionCell},
	{"KEY", true, keyCell},
	{"ERROR", false, func(l dlq.Letter) string { return text.Clip(l.Error, cellSize) }},
	{"BODY", false, bodyCell},
}

func printListing(w io.Writer, listing dlq.Listing) {
	matched := 0
	for _, g := range listing.Reasons {
		matched += len(g.Letters)
		fmt.Fprintf(w, "%s: %d\n", text.Clip(g.Reason, cellSize), len(g.Letters))
		printLetters(w, g.Letters[:min(len(g.Letters), lettersShown)])
		printMore(w, len(g.Letters))
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Dead letters: %d read, %d matching.\n", listing.Seen, matched)
	printUnowned(w, listing.Unowned)
	printCoverage(w, listing.Coverage)
}

func printLetters(w io.Writer, letters []dlq.Letter) {
	var header []string
	rows := make([][]string, len(letters))
	for _, c := range letterColumns {
		if c.optional && !slices.ContainsFunc(letters, func(l dlq.Letter) bool { return c.cell(l) != "" }) {
			continue
		}
		header = append(header, c.name)
		for i, l := range letters {
			rows[i] = append(rows[i], c.cell(l))
		}
	}
	printTable(w, header, rows)
}

// streamCell gives a topic, or the name of a stream or table.
func streamCell(l dlq.Letter) string {
	var name string
	switch {
	case l.Record != nil:
		name = l.Record.Stream
	case l.Incomplete != "":
		name = l.Source
	case len(l.Spans) > 0:
		name = l.Spans[0].Stream
	}
	if segments := strings.Split(name, "/"); len(segments) > 1 { // an ARN
		name = segments[1]
	}
	return text.Clip(name, cellSize)
}

func positionCell(l dlq.Letter) string {
	var places []string
	for _, s := range l.Spans {
		places = append(places, s.Shard+":"+s.First+".."+s.Last)
	}
	if r := l.Record; r != nil {
		place := strings.TrimPrefix(r.Shard+":"+r.Position, ":") // DynamoDB names no shard
		if r.Index > 0 {
			place += fmt.Sprintf("[%d]", r.Index)
		}
		places = append(places, place)
	}
	return text.Clip(strings.Join(places, " "), 2*cellSize) // a span of Kinesis takes 135
}

func keyCell(l dlq.Letter) string {
	if l.Record == nil {
		return ""
	}
	return bytesCell(l.Record.Key)
}

func bodyCell(l dlq.Letter) string {
	switch {
	case l.Reason == dlq.Dropped:
		return "(none: only the stream has the records)"
	case l.Incomplete != "":
		return "(" + l.Incomplete + ")"
	case l.Payload != "":
		return text.Clip(l.Payload, cellSize)
	case l.Record == nil:
		return text.Clip(l.Body, cellSize)
	case l.Record.Tombstone:
		return "(tombstone)"
	}
	return cmp.Or(bytesCell(l.Record.Payload), "(empty)")
}

// bytesCell shows text as it is, and anything else by its size and its start in hexadecimal.
func bytesCell(b stream.Bytes) string {
	const shown = 16
	isControl := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	if utf8.Valid(b) && !strings.ContainsFunc(string(b), isControl) {
		return text.Clip(string(b), cellSize)
	}
	start := fmt.Sprintf("%.*x", shown, []byte(b))
	if len(b) > shown {
		start += "…"
	}
	return fmt.Sprintf("(binary, %d bytes) %s", len(b), start)
}
