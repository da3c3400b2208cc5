package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
)

type sendReport struct {
	Queue    string        `json:"queue"`
	DryRun   bool          `json:"dry_run"`
	Sent     int           `json:"sent"`
	Messages []sentMessage `json:"messages"`
}

type sentMessage struct {
	Origin string `json:"origin"`
	ID     string `json:"id"`
	Group  string `json:"group,omitempty"`
	Error  string `json:"error,omitempty"` // why it was not confirmed
}

func (j *sendJob) entry(i int, m msgfile.Outgoing) sentMessage {
	entry := sentMessage{Origin: m.Origin, ID: m.Attributes[dedup.IDAttribute].StringValue, Group: m.Group}
	if j.errs[i] != nil {
		entry.Error = j.errs[i].Error()
	}
	return entry
}

// writeJSON writes one sendReport. It encodes a report for each page, and joins their lists.
func (j *sendJob) writeJSON(w io.Writer) error {
	const listStart, listEnd = `"messages": [`, "\n  ]\n}\n"
	for first, page := range j.pages {
		report := sendReport{Queue: j.queue, DryRun: j.dryRun, Sent: j.sent}
		for i, m := range page {
			report.Messages = append(report.Messages, j.entry(first+i, m))
		}
		var encoded strings.Builder
		if err := printJSON(&encoded, report); err != nil {
			return err
		}
		text := strings.TrimSuffix(encoded.String(), listEnd)
		if first > 0 {
			_, entries, _ := strings.Cut(text, listStart)
			text = "," + entries
		}
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, listEnd)
	return err
}

func (j *sendJob) print(w io.Writer) {
	if j.dryRun {
		j.printIDs(w)
		fmt.Fprintf(w, "\nWould send %d to %s\n", len(j.errs), j.queue)
		return
	}
	fmt.Fprintf(w, "Sent %d of %d to %s\n", j.sent, len(j.errs), j.queue)
	if j.sent < len(j.errs) {
		fmt.Fprint(w, "\nNot confirmed:\n")
		j.printFailures(w)
		fmt.Fprint(w, "\nSome of these may have arrived. The same command on the unchanged file sends all again under the same ids.\n")
	}
}

func (j *sendJob) printIDs(w io.Writer) {
	header := []string{"FROM", "ID", "GROUP"}
	for first, page := range j.pages {
		rows := make([][]string, len(page))
		for i, m := range page {
			e := j.entry(first+i, m)
			rows[i] = []string{e.Origin, e.ID, e.Group}
		}
		printTable(w, header, rows)
		header = nil
	}
}

// printFailures gives one row to each run of messages with one error.
func (j *sendJob) printFailures(w io.Writer) {
	var rows [][]string
	previous := ""
	for i, m := range j.messages {
		e := j.entry(i, m)
		switch e.Error {
		case "":
		case previous:
			rows[len(rows)-1][1] = e.Origin
		default:
			rows = append(rows, []string{e.Origin, e.Origin, e.Error})
		}
		previous = e.Error
	}
	printTable(w, []string{"FROM", "TO", "ERROR"}, rows)
}
