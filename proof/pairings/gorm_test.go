//go:build unix

package pairings

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
)

func TestGORMJoinsTheTransaction(t *testing.T) {
	type Counter struct {
		Key string
		N   int64
	}
	db := newDatabase(t, servers.Postgres(t))
	pool, err := sql.Open("pgx", strings.Replace(db.url, "pool_max_conns=10&", "", 1))
	check(t, err)
	defer pool.Close()
	orm, err := gorm.Open(postgres.New(postgres.Config{Conn: pool}))
	check(t, err)

	mode := dedup.Transactional(pgstore.NewSQL(pool), func(ctx context.Context, tx pgstore.SQLTx, m dedup.Message[Counter]) error {
		joined := orm.WithContext(ctx)
		joined.Statement.ConnPool = tx
		err := joined.Transaction(func(nested *gorm.DB) error { return nested.Create(&m.Body).Error })
		if err == nil && m.Body.Key == "bad" {
			return errors.New("failed after writing")
		}
		return err
	})
	c, err := dedup.New(dedup.Config{Name: "n", Key: dedup.Field("key"), CacheSize: -1, Logger: slog.New(slog.DiscardHandler)}, mode)
	check(t, err)
	for _, want := range []string{"processed, failed", "duplicate, failed"} {
		results := c.Process(t.Context(), deduptest.Batch(`{"key":"good","n":1}`, `{"key":"bad","n":1}`))
		if got := strings.Join(deduptest.Outcomes(results), ", "); got != want {
			t.Errorf("got %s, want %s: %v", got, want, results)
		}
	}
	if good, bad := db.value("good"), db.value("bad"); good != 1 || bad != 0 {
		t.Errorf("stored %d and %d, want 1 and 0", good, bad)
	}
}
