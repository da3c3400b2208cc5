package pgstore

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
)

// A table holds the statements that suit one form of the table.
type table struct {
	create, replace, read, page string
	hasExtra                    bool
}

func newTable(name string, hasExtra bool) *table {
	columns := `status, owner, expires, lease_end, doubt, failures, error, fingerprint, data, outbox`
	values := `$2, $3, $4, $5, $6, $7, $8, $9, $10, $11`
	last := 11
	selected := columns + `, NULL::text`
	if hasExtra {
		columns += `, extra`
		values += `, $12`
		last++
		selected = columns
	}
	// The parameters of a condition follow those of the record.
	condition := func(n int) string { return fmt.Sprintf("$%d", last+n) }
	return &table{
		hasExtra: hasExtra,
		// An insert that meets an uncommitted row waits for its transaction to end.
		create: `INSERT INTO ` + name + ` AS r (id, ` + columns + `) VALUES ($1, ` + values + `)
			ON CONFLICT (id) DO UPDATE SET (` + columns + `) = (` + values + `) WHERE r.expires <= ` + condition(1),
		replace: `UPDATE ` + name + ` SET (` + columns + `) = (` + values + `)
			WHERE id = $1 AND owner = ` + condition(1) + ` AND status = ` + condition(2) + ` AND lease_end IS NOT DISTINCT FROM ` + condition(3),
		read: `SELECT id, ` + selected + ` FROM ` + name + ` WHERE id = ANY($1)`,
		page: `SELECT id, ` + selected + ` FROM ` + name + ` WHERE id > $1 AND status <> $2 ORDER BY id LIMIT $3`,
	}
}

// table finds out on first use whether the table has been migrated. It takes a
// connection from the pool, so it must be called before a transaction begins.
func (s *Store) table(ctx context.Context) (*table, error) {
	if known := s.knownTable.Load(); known != nil {
		return known, nil
	}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	var hasExtra bool
	err := s.use(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_attribute
		WHERE attrelid = $1::text::regclass AND attname = 'extra')`, s.tableName()).Scan(&hasExtra)
	})
	if err != nil {
		return nil, fmt.Errorf("inspecting the table %s: %w", s.name, err)
	}
	first := s.knownTable.CompareAndSwap(nil, newTable(s.tableName(), hasExtra))
	if first && !hasExtra {
		slog.WarnContext(ctx, "the table of records has no column \"extra\", so kinds of message are not compared and steps are not listed; apply pgstore.Schema(), or the store's own Schema(), and restart", "table", s.name)
	}
	return s.knownTable.Load(), nil
}
