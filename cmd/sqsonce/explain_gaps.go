package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
	"github.com/sqsonce/sqsonce/dedup"
)

// A reach is how far a search got. Finding nothing means little where it did not look.
type reach struct {
	knowsTable, knowsDLQ   bool
	sawRecords, sawLetters bool
	lettersUnread          bool // a dead-letter queue was read only in part
	doubtsTable            bool // it may be the wrong one
}

// questionTable notes any sign that a table which lacks the key is the wrong one.
func (s *keySearch) questionTable(ctx context.Context, table *records.Table) {
	if misgiving := table.Misgiving(ctx); misgiving != "" {
		s.doubtsTable = true
		s.unseen("%s", misgiving)
	}
}

// nothingFound is what to say of a key that has no story.
func (r reach) nothingFound() string {
	switch {
	case r.sawRecords && r.sawLetters:
		return "No record or dead letter was found for this key."
	case r.sawRecords:
		return "No record was found for this key. No dead letters were read."
	case r.sawLetters:
		return "No records were read. No dead letter was found for this key."
	}
	return "No records were read, and no dead letters."
}

// adviseOnGaps says how to let the search see what it could not.
func (e explanation) adviseOnGaps(cmd *cobra.Command) []advice {
	use := func(flag, placeholder string) []string {
		return []string{pasteable(cmd, "use", map[string]string{flag: placeholder})}
	}
	var next []advice
	switch {
	case !e.knowsTable:
		next = append(next, advice{"Say which table holds the records, and look again:", use("table", "TABLE")})
	case !e.sawRecords:
		next = append(next, advice{Say: "Mend what kept the records from being read, and look again."})
	case e.doubtsTable && !slices.ContainsFunc(e.Stories, func(s *story) bool { return s.state() != dedup.StateAbsent }):
		next = append(next, advice{"Check the table and layout against the consumer's dynamostore.New. If they differ, say so, with any --layout, and look again:", use("table", "TABLE")})
	}
	if !e.knowsDLQ && len(e.Stories) == 0 {
		next = append(next, advice{"Say which queue holds the dead letters, and look again:", use("dlq", "QUEUE")})
	}
	return next
}
