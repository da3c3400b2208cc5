//go:build unix

package pgstore_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
)

// readsThenWrites has twenty workers add to a balance that does not exist at first.
func readsThenWrites(db database) {
	deposit := func(ctx context.Context, tx pgstore.Tx, _ message) error {
		if _, err := tx.Exec(ctx, `INSERT INTO counters VALUES ('balance', 0) ON CONFLICT DO NOTHING`); err != nil {
			return err
		}
		var n int64
		if err := tx.QueryRow(ctx, `SELECT n FROM counters WHERE key = 'balance' FOR UPDATE`).Scan(&n); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE counters SET n = $1 WHERE key = 'balance'`, n+1)
		return err
	}
	var workers sync.WaitGroup
	for worker := range 20 {
		c := db.consumer(nil, deposit)
		workers.Go(func() {
			for i := range 5 {
				r := c.Process(db.Context(), deduptest.Batch(fmt.Sprintf(`{"id":"%d-%d"}`, worker, i)))[0]
				if r.Outcome != dedup.Processed {
					db.Errorf("a deposit is %s: %v", r.Outcome, r.Err)
				}
			}
		})
	}
	workers.Wait()
	if n := db.value("balance"); n != 100 {
		db.Errorf("the balance is %d, want 100", n)
	}
}
