//go:build unix

package pgstore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
)

// In each of these, pgx closes the connection for something that the message did.
func aClosedConnectionIsNotAlwaysAnOutage(db database) {
	for id, handler := range map[string]func(context.Context, pgstore.Tx, message) error{
		"a value that cannot be encoded": func(ctx context.Context, tx pgstore.Tx, _ message) error {
			var batch pgx.Batch
			batch.Queue(`INSERT INTO late VALUES ($1)`, 1)
			batch.Queue(`INSERT INTO late VALUES ($1)`, int64(1)<<40)
			return tx.SendBatch(ctx, &batch).Close()
		},
		"a timeout in other words": func(ctx context.Context, tx pgstore.Tx, _ message) error {
			ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			if _, err := tx.Exec(ctx, `SELECT pg_sleep(2)`); err != nil {
				return errors.New("the report is too large")
			}
			return nil
		},
	} {
		batch := deduptest.Batch(fmt.Sprintf(`{"id":%q}`, id))
		db.expect(db.consumer(nil, handler).Process(db.Context(), batch)[0], dedup.Failed)
	}
}

// database/sql acts on driver.ErrBadConn, which the driver returns in both of these.
func aBadConnectionGivesAPromptResult(db database) {
	store := pgstore.NewSQL(openSQL(db.T, db.pool.Config()))
	for want, handler := range map[dedup.Outcome]func(context.Context, pgstore.SQLTx, message) error{
		dedup.Failed: func(ctx context.Context, tx pgstore.SQLTx, _ message) error {
			rows, err := tx.QueryContext(ctx, `SELECT generate_series(1, 10)`)
			check(db, err)
			defer rows.Close()
			rows.Next()
			_, err = tx.ExecContext(ctx, `SELECT $1::int`, 1)
			return errors.Join(err, rows.Err())
		},
		dedup.Unavailable: func(ctx context.Context, tx pgstore.SQLTx, _ message) error {
			_, _ = tx.ExecContext(ctx, `SELECT pg_terminate_backend(pg_backend_pid())`)
			_, err := tx.ExecContext(ctx, `SELECT 1`)
			return err
		},
	} {
		result := worker(db.T, dedup.Config{}, dedup.Transactional(store, handler))(string(want))
		db.expect(result, want)
		if strings.Contains(result.Err.Error(), "StoreTimeout") {
			db.Errorf("it waited for its time limit: %v", result.Err)
		}
	}
}

// From its third receive, a message's attempt is noted before its transaction begins.
func anOftenReceivedDuplicateIsBusy(db database, open driver) {
	started, finish := make(chan struct{}), make(chan struct{})
	mode := open(db.T, db.pool.Config(), func(string, func(string) error) error {
		close(started)
		<-finish
		return nil
	})
	first := make(chan dedup.Result)
	go func() { first <- worker(db.T, dedup.Config{}, mode)("a") }()
	<-started

	c, err := dedup.New(dedup.Config{Name: "n", Key: dedup.Field("id"), Logger: slog.New(slog.DiscardHandler)}, mode)
	check(db, err)
	batch := deduptest.Batch(`{"id":"a"}`)
	batch.Deliveries[0].Receives = 3
	db.expect(c.Process(db.Context(), batch)[0], dedup.Busy)
	close(finish)
	db.expect(<-first, dedup.Processed)
}
