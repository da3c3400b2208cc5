package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// A connection's default isolation level is the user's choice, made for their own
// transactions. This file keeps it from changing what the package's other statements do.

// use runs f, whose statements are each a transaction of their own.
//
// Above the isolation level READ COMMITTED, the server rolls back a statement that another
// transaction has overtaken. So f is run again, and then sees what the other did.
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
// one column. It is for statements that range over a table. At SERIALIZABLE, those would
// conflict again at every try, and could make the server abort the user's transactions.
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
