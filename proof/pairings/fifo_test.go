//go:build unix

package pairings

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jackc/pgx/v5"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/dev/emulator"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// The emulator shuffles a group that it delivers again, so the one message that
// is retried here is the last of its group.
func fifoWithPoison(t *testing.T) {
	const (
		groups, total                  = 3, 90
		malformed, refused, neverWorks = 10, 41, total - 1
	)
	q, db := newSQS(t, true), newDatabase(t, servers.Postgres(t))
	_, err := db.pool.Exec(t.Context(), `CREATE TABLE entries (position serial, id int)`)
	check(t, err)
	want, poison := make([][]int, groups), []string{}
	for id := range total {
		body := fmt.Sprintf(`{"id":%d}`, id)
		if id == malformed {
			body = `{"id":`
		}
		if id == malformed || id == refused || id == neverWorks {
			poison = append(poison, body)
		} else {
			want[id%groups] = append(want[id%groups], id)
		}
		q.send(dedup.Outgoing{Body: body, Group: fmt.Sprint(id % groups)})
	}

	var acknowledged atomic.Int64
	c, err := dedup.New(dedup.Config{Name: "n", Key: dedup.Field("id"), MaxAttempts: 2, Logger: silent(), OnResult: func(_ context.Context, r dedup.Result) {
		if r.Ack() {
			acknowledged.Add(1)
		}
	}}, dedup.Transactional(pgstore.New(db.pool), func(ctx context.Context, tx pgstore.Tx, m message) error {
		_, err := tx.Exec(ctx, `INSERT INTO entries (id) VALUES ($1)`, m.Body.ID)
		switch m.Body.ID {
		case refused:
			return dedup.Permanent(errors.New("refused"))
		case neverWorks:
			return errors.New("not this time")
		}
		return err
	}))
	check(t, err)
	stop := q.start(t, c)
	eventually(t, "all are acknowledged", func() bool { return acknowledged.Load() >= total })
	stop()

	for group := range groups {
		rows, _ := db.pool.Query(t.Context(), `SELECT id FROM entries WHERE id % $1 = $2 ORDER BY position`, groups, group)
		if got, err := pgx.CollectRows(rows, pgx.RowTo[int]); err != nil || !slices.Equal(got, want[group]) {
			t.Errorf("group %d committed %v, %v; want %v", group, got, err, want[group])
		}
	}
	q.mustHold(t, 0, len(poison))
	letters, err := sqsapi.Receive(t.Context(), sqs.NewFromConfig(emulator.Config(q.Server)), q.DeadLetters, sqsapi.MaxEntries, 0, 0)
	check(t, err)
	var noted []string
	for _, m := range letters {
		if note := m.MessageAttributes[deadletter.Attribute].StringValue; note != nil && deadletter.Parse(*note).Reason != "" {
			noted = append(noted, *m.Body)
		}
	}
	slices.Sort(noted)
	if slices.Sort(poison); !slices.Equal(noted, poison) {
		t.Errorf("the dead letters with a reason are %q, want %q", noted, poison)
	}
}
