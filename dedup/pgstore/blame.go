package pgstore

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqsonce/sqsonce/dedup"
)

const (
	serializationFailure = "40001"
	deadlock             = "40P01"
	lockNotAvailable     = "55P03"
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
func theirs(ctx context.Context, conn *pgx.Conn, err error) error {
	// pgx also closes the connection for the handler's own faults, such as a time limit
	// that cuts a statement short, or a value in a batch that cannot be encoded.
	lost := conn.IsClosed() && (ctx.Err() != nil || tellsOfALostConnection(err))
	lost = lost && !tookTooLong(err)
	err = ours(err)
	if lost || ailing(err) || errors.Is(err, dedup.ErrContention) {
		return err
	}
	return fmt.Errorf("%w: %w", dedup.ErrRefused, err)
}

func tellsOfALostConnection(err error) bool {
	if errors.Is(err, context.DeadlineExceeded) {
		return false // it is a net.Error too
	}
	_, fromNetwork := errors.AsType[net.Error](err)
	fromServer := sqlState(err) != ""
	signs := []error{io.EOF, io.ErrUnexpectedEOF, pgconn.ErrConnClosed, driver.ErrBadConn}
	return fromNetwork || fromServer || slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) })
}

// classifyCommit classifies an error from COMMIT, where a deferred constraint or
// trigger may raise any code.
func classifyCommit(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	raised := ok && e.SeverityUnlocalized == "ERROR" && !ailing(err) && !strings.HasPrefix(e.Code, "40") && e.Code != lockNotAvailable
	if raised || tookTooLong(err) {
		return fmt.Errorf("%w: %w", dedup.ErrRefused, err)
	}
	return ours(err)
}

// ailing reports whether an error is one that no message causes. Others, such as a
// limit or an internal error, may follow one message about. They are safe to count,
// because the count is itself a write, which fails if the database is down.
func ailing(err error) bool {
	switch state := sqlState(err); state {
	case "25006", // read-only, as a demoted primary is
		"53100", "53300", // the disk is full, or there are too many connections
		"58030", "XX001", "XX002": // the disk failed, or data is corrupt
		return true
	default:
		// Classes 08 and 57P are failed connections and shutdowns.
		return strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57P") || lostStatement(err)
	}
}

// tookTooLong reports whether the server ended a transaction that idled or ran past its limit.
func tookTooLong(err error) bool {
	state := sqlState(err)
	return state == "25P03" || state == "25P04"
}

// lostStatement reports whether a pooler mixed up the statements that pgx prepared.
func lostStatement(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.Code == "42P05" || e.Code == "26000") && (strings.Contains(e.Message, "stmtcache_") || strings.Contains(e.Message, "stmt_"))
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
