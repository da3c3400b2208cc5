package pgstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqsonce/sqsonce/dedup"
)

// A Tx is the transaction that a handler writes in. It is a pgx.Tx without the methods
// that end a transaction, and can be passed to code that sqlc generates. The isolation
// level is the connection's default. A handler must not send COMMIT or ROLLBACK as
// SQL, but it may use savepoints.
type Tx interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults
	CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error)
}

// Commit implements [dedup.TxStore]. The records are written first, so a
// duplicate waits for the first delivery's transaction and its handler never runs.
func (s *Store) Commit(ctx context.Context, writes []dedup.Write, stage func(Tx) error) error {
	t, err := s.table(ctx)
	if err != nil {
		return err
	}
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // after a commit it does nothing, and if it fails pgx closes the connection

	// The records are written in order of id, so that two groups cannot deadlock on them.
	first := slices.SortedFunc(slices.Values(writes), func(a, b dedup.Write) int { return cmp.Compare(a.Record.ID, b.Record.ID) })
	if err := t.write(ctx, tx, first); err != nil {
		return ours(err)
	}
	before := slices.Clone(writes)
	if err := stage(tx); err != nil {
		return theirs(ctx, tx, err)
	}
	switch conn := tx.Conn().PgConn(); {
	case conn.IsBusy():
		return fmt.Errorf("%w: the handler left rows or a batch open", dedup.ErrRefused)
	case conn.TxStatus() == 'E':
		return theirs(ctx, tx, errors.New("the handler returned nil after one of its statements had failed"))
	case conn.TxStatus() == 'I':
		return errors.New("the handler ended the transaction itself")
	}

	var changed []dedup.Write
	for i, w := range writes {
		if w.Record != before[i].Record {
			changed = append(changed, dedup.Write{Record: w.Record, Prev: &before[i].Record})
		}
	}
	if len(changed) > 0 {
		if err := t.write(ctx, tx, changed); err != nil {
			return ours(err)
		}
	}
	err = tx.Commit(ctx)
	// A deferred constraint or trigger may raise any code.
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.SeverityUnlocalized == "ERROR" && !ailing(e.Code) && !strings.HasPrefix(e.Code, "40") && e.Code != lockNotAvailable {
		return fmt.Errorf("%w: %w", dedup.ErrRefused, err)
	}
	return ours(err)
}

const (
	readOnly             = "25006" // as a demoted primary is
	serializationFailure = "40001"
	deadlock             = "40P01"
	lockNotAvailable     = "55P03"
	slowStatement        = "57014"
)

// ours classifies an error from the store's own statements. A conflict with another
// transaction becomes dedup.ErrContention.
func ours(err error) error {
	switch sqlState(err) {
	case serializationFailure, deadlock, lockNotAvailable:
		return fmt.Errorf("%w: %w", dedup.ErrContention, err)
	}
	return err
}

// theirs classifies an error from the handler. It becomes dedup.ErrRefused, which
// blames the handler, unless the cause was contention or a database outage.
func theirs(ctx context.Context, tx pgx.Tx, err error) error {
	// pgx closes the connection when the handler's own time limit cuts a statement short.
	impatient := ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded)
	outage := tx.Conn().IsClosed() && !impatient || ailing(sqlState(err))
	err = ours(err)
	if outage || errors.Is(err, dedup.ErrContention) {
		return err
	}
	return fmt.Errorf("%w: %w", dedup.ErrRefused, err)
}

// ailing reports whether an SQLSTATE code means that the database is in trouble: it is
// read-only, the connection failed, resources ran out, an operator intervened, or
// there was a system or internal error.
func ailing(state string) bool {
	return state == readOnly || state != slowStatement && slices.Contains([]string{"08", "53", "57", "58", "XX"}, state[:min(2, len(state))])
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
