//go:build unix

package pairings

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqsonce/sqsonce/dedup/pgstore"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
)

// A database is a schema of one test's own, with a table of counters.
type database struct {
	t    *testing.T
	url  string
	pool *pgxpool.Pool
}

func newDatabase(t *testing.T, server *servers.Server) database {
	u, err := url.Parse(server.URL)
	check(t, err)
	schema, query := "test_"+strings.ToLower(rand.Text()), u.Query()
	query.Set("search_path", schema)
	query.Set("pool_max_conns", "10")
	u.RawQuery = query.Encode()
	pool, err := pgxpool.New(t.Context(), u.String())
	check(t, err)
	t.Cleanup(func() {
		_, _ = pool.Exec(context.Background(), "DROP SCHEMA "+schema+" CASCADE")
		pool.Close()
	})
	_, err = pool.Exec(t.Context(), "CREATE SCHEMA "+schema+";"+pgstore.Schema()+"CREATE TABLE counters (key text PRIMARY KEY, n bigint)")
	check(t, err)
	return database{t, u.String(), pool}
}

func add(ctx context.Context, tx pgstore.Tx, key string, n int64) error {
	_, err := tx.Exec(ctx, `INSERT INTO counters VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET n = counters.n + $2`, key, n)
	return err
}

func (db database) value(key string) (n int64) {
	check(db.t, db.pool.QueryRow(db.t.Context(), `SELECT coalesce(sum(n), 0) FROM counters WHERE key = $1`, key).Scan(&n))
	return n
}
