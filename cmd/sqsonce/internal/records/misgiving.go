package records

import (
	"context"
	"fmt"

	"github.com/sqsonce/sqsonce/dedup"
)

// IsConsumers reports whether a consumer can be seen to have written the entry. One of
// the user's own items may have a status too.
func (e Entry) IsConsumers() bool {
	return e.Status != "" && e.State != dedup.StateUnknown && e.Consumer != e.ID
}

// Misgiving says why this may not be the table of records, or returns "". It reads at
// most one page. What cannot be read counts for nothing.
func (t *Table) Misgiving(ctx context.Context) string {
	found := false
	coverage, err := t.Scan(ctx, Query{States: append(Stored(), dedup.StateAbsent), MaxItems: pageSize}, func(e Entry) bool {
		found = e.IsConsumers()
		return !found
	})
	switch {
	case found:
		return ""
	case err == nil && coverage.Scanned > 0:
		return fmt.Sprintf("None of the %d items that were sampled from table %s is a record, so it may be the wrong table or layout.", coverage.Scanned, t.name)
	case err == nil && t.ttlOff:
		return fmt.Sprintf("Table %s is empty and has TTL off, so it may be the wrong table.", t.name)
	case t.ttlOff:
		return fmt.Sprintf("Table %s has TTL off, so it may be the wrong table.", t.name)
	}
	return ""
}
