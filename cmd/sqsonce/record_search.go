package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
	"github.com/sqsonce/sqsonce/dedup"
)

const absentHint = "Ids are exact. Under a router, give the kind before the key. " +
	"If the consumer's dedup.Config.Name is spelled otherwise, give it with --consumer."

// scanFor returns the ids that the key has in a table, under any name and kind. With an
// error, it returns those that it had found.
func (k businessKey) scanFor(ctx context.Context, table *records.Table, maxItems int) ([]string, records.Coverage, error) {
	var ids []string
	query := records.Query{States: records.Stored(), IDPart: k.suffix(), MaxItems: maxItems}
	coverage, err := table.Scan(ctx, query, func(e records.Entry) bool {
		if e.Type != records.Mark && k.isIn(e.ID) {
			ids = append(ids, e.ID)
		}
		return true
	})
	slices.Sort(ids)
	return ids, coverage, err
}

// withRouted replaces each absent entry with the records that its consumer has for the
// key under a kind, if there are any. It scans each table at most once.
func (t *target) withRouted(ctx context.Context, key businessKey, exact []records.Entry) ([]records.Entry, error) {
	var entries []records.Entry
	found := map[*records.Table][]string{}
	for _, e := range exact {
		if e.State != dedup.StateAbsent {
			entries = append(entries, e)
			continue
		}
		table := e.Table()
		if _, scanned := found[table]; !scanned {
			found[table] = t.search(ctx, key, table)
		}
		before := len(entries)
		for _, id := range found[table] {
			name, _, _ := strings.Cut(id, "#")
			if records.TypeOf(id) != records.Message || !(consumer{Name: e.Consumer}).owns(name) {
				continue
			}
			routed, err := table.GetWithSteps(ctx, id)
			if err != nil {
				return nil, err
			}
			routed.Searched = true
			entries = append(entries, routed)
		}
		if len(entries) == before {
			entries = append(entries, e)
		}
	}
	return entries, ctx.Err()
}

// search is scanFor for a role that need not be allowed to scan. It says what it missed.
func (t *target) search(ctx context.Context, key businessKey, table *records.Table) []string {
	ids, coverage, err := key.scanFor(ctx, table, defaultMaxScan)
	if err != nil {
		t.note("The table could not be searched for the key under a router's kinds: %v.", err)
	} else if !coverage.Complete {
		t.note("The search for the key under a router's kinds was cut short after %d items. sqsonce explain --max-scan can read more.", coverage.Scanned)
	}
	return ids
}

// noteMisgivings says which of the tables may be the wrong one. seen is what was read from them.
func (t *target) noteMisgivings(ctx context.Context, tables []*records.Table, seen []records.Entry) {
	for _, table := range tables {
		if slices.ContainsFunc(seen, func(e records.Entry) bool { return e.Table() == table && e.IsConsumers() }) {
			continue
		}
		if misgiving := table.Misgiving(ctx); misgiving != "" {
			t.note("%s", misgiving)
		}
	}
}

func tablesOf(entries []records.Entry) []*records.Table {
	var tables []*records.Table
	for _, e := range entries {
		if !slices.Contains(tables, e.Table()) {
			tables = append(tables, e.Table())
		}
	}
	return tables
}

// A recordFilter passes the records of --consumer. A step is no consumer's, so the filter
// keeps count of the troubled ones that it stops.
type recordFilter struct {
	*target
	steps  int
	sample []string
}

func (f *recordFilter) passes(e records.Entry) bool {
	if (consumer{Name: f.consumer}).owns(e.Consumer) {
		return true
	}
	if e.Type == records.Step && slices.Contains(records.Troubled(), e.State) {
		f.steps++
		if len(f.sample) < statusSample {
			f.sample = append(f.sample, fmt.Sprintf("%s (%s)", e.ID, e.State))
		}
	}
	return false
}

func (f *recordFilter) noteSteps() {
	if f.steps > 0 {
		f.note("--consumer leaves out steps' records, which any consumer may share. %d may need a person, including %s. sqsonce explain takes their ids.",
			f.steps, strings.Join(f.sample, ", "))
	}
}
