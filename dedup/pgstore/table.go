package pgstore

import (
	"context"
	"fmt"
	"log/slog"
)

// A table holds the statements that suit one form of sqsonce_records.
type table struct {
	create, replace, read string
}

func newTable(hasExtra bool) *table {
	columns := `status, owner, expires, lease_end, doubt, failures, error, fingerprint, data, outbox`
	values := `@status, @owner, @expires, @lease_end, @doubt, @failures, @error, @fingerprint, @data, @outbox`
	selected := columns + `, NULL::text`
	if hasExtra {
		columns += `, extra`
		values += `, @extra`
		selected = columns
	}
	return &table{
		// An insert that meets an uncommitted row waits for its transaction to end.
		create: `INSERT INTO sqsonce_records AS r (id, ` + columns + `) VALUES (@id, ` + values + `)
			ON CONFLICT (id) DO UPDATE SET (` + columns + `) = (` + values + `) WHERE r.expires <= @now`,
		replace: `UPDATE sqsonce_records SET (` + columns + `) = (` + values + `)
			WHERE id = @id AND owner = @prev_owner AND status = @prev_status AND lease_end IS NOT DISTINCT FROM @prev_lease_end`,
		read: `SELECT id, ` + selected + ` FROM sqsonce_records WHERE id = ANY($1)`,
	}
}

// table finds out on first use whether the table has been migrated. It takes a
// connection from the pool, so it must be called before a transaction begins.
func (s *Store) table(ctx context.Context) (*table, error) {
	if known := s.knownTable.Load(); known != nil {
		return known, nil
	}
	var hasExtra bool
	err := s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_attribute
		WHERE attrelid = 'sqsonce_records'::text::regclass AND attname = 'extra')`).Scan(&hasExtra)
	if err != nil {
		return nil, fmt.Errorf("inspecting the table sqsonce_records: %w", err)
	}
	first := s.knownTable.CompareAndSwap(nil, newTable(hasExtra))
	if first && !hasExtra {
		slog.WarnContext(ctx, "the table sqsonce_records has no column \"extra\", so kinds of message are not compared and steps are not listed; apply pgstore.Schema() and restart")
	}
	return s.knownTable.Load(), nil
}
