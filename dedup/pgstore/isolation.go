package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// use calls f with a connection, and calls it again after a serialization failure.
// f must commit at most one write, and do nothing after that.
//
// The user chooses the default isolation level. Above READ COMMITTED, the server rolls back
// a statement if another transaction changes its row first. The next try sees that change.
func (s *Store) use(ctx context.Context, f func(*pgx.Conn) error) error {
	const maxTries = 10
	for try := 1; ; try++ {
		err := s.lend(ctx, f)
		if sqlState(err) != serializationFailure {
			return err
		}
		if try == maxTries {
			return ours(err)
		}
	}
}

// A batchSender is a connection or a pool.
type batchSender interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// queryReadCommitted runs a statement at READ COMMITTED, in one round trip, and returns its
// one column. It is for the cases that trying again cannot mend. At a higher level, two
// sweeps can conflict at every try, and the relay's poll can make the server abort a
// transaction that writes to the outbox.
//
// An error leaves the connection in a failed transaction, so its pool discards it.
func queryReadCommitted(ctx context.Context, db batchSender, statement string, args ...any) (column []string, err error) {
	var batch pgx.Batch
	batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	batch.Queue(statement, args...).Query(func(rows pgx.Rows) (err error) {
		column, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	batch.Queue(`COMMIT`)
	if err := db.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	return column, nil
}
