package pgstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sqsonce/sqsonce/dedup"
)

// RelaySchema returns the SQL for the index with which a [Relay] finds unsent outboxes
// among the store's records. Running it again changes nothing.
func (s *Store) RelaySchema() string {
	index := indexOn(strings.Split(s.name, "."), "unsent")
	return `CREATE INDEX IF NOT EXISTS ` + index + ` ON ` + s.tableName() + ` (id) WHERE status = 'COMMITTED';` + "\n"
}

// An unsentRecord names one commit whose outbox is unsent.
type unsentRecord struct{ ID, Owner string }

// watchRecords sends the outboxes that consumers have left, until ctx ends. A record
// does not say when it was committed. So the relay looks once in each grace period,
// and sends what it has seen twice.
func (r Relay) watchRecords(ctx context.Context) {
	var seenBefore map[unsentRecord]bool
	for ; ctx.Err() == nil; sleep(ctx, r.Grace) {
		seen, err := r.unsentRecords(ctx)
		if err != nil {
			r.report(ctx, err)
			continue
		}
		// A queue that fails is left until the next look, so that it delays the others only
		// once. The order of a map varies, so one bad record does not always come first.
		failedQueues := map[string]bool{}
		for record := range seen {
			if !seenBefore[record] || ctx.Err() != nil {
				continue
			}
			if err := r.sendRecord(ctx, record.ID, failedQueues); err != nil {
				r.report(ctx, fmt.Errorf("relaying the outbox of %s: %w", record.ID, err))
			}
		}
		seenBefore = seen
	}
}

func (r Relay) unsentRecords(ctx context.Context) (map[unsentRecord]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	found := map[unsentRecord]bool{}
	var record unsentRecord
	// The status is a literal, so that every plan can use the partial index.
	rows, _ := r.Records.pool.Query(ctx, `SELECT id, owner FROM `+r.Records.tableName()+` WHERE status = 'COMMITTED'`) // ForEachRow reports its error
	_, err := pgx.ForEachRow(rows, []any{&record.ID, &record.Owner}, func() error {
		found[record] = true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking for unsent outboxes: %w", err)
	}
	return found, nil
}

// sendRecord sends a record's outbox, unless it has a message for a queue that has
// failed. If it fails itself, it adds its queues to those.
func (r Relay) sendRecord(ctx context.Context, id string, failedQueues map[string]bool) error {
	reading, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	records, err := r.Records.Get(reading, []string{id})
	if err != nil {
		return err
	}
	record := records[id]
	if record.Status != dedup.StatusCommitted {
		return nil // its consumer or another relay has sent it
	}
	messages, err := record.Unsent()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(messages, func(m dedup.Outgoing) bool { return failedQueues[m.Queue] }) {
		return nil
	}
	done := r.Health.Start()
	defer done()
	repairs := dedup.Repairs{Store: r.Records, Retention: r.Retention}
	err = repairs.SendOutbox(ctx, record, limitedSender{r.Outbox.Sender, r.Timeout})
	if err == nil || errors.Is(err, dedup.ErrChanged) {
		return nil
	}
	for _, m := range messages {
		failedQueues[m.Queue] = true
	}
	return err
}

// A limitedSender gives each send a time limit.
type limitedSender struct {
	dedup.Sender
	timeout time.Duration
}

func (s limitedSender) Send(ctx context.Context, messages ...dedup.Outgoing) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.Sender.Send(ctx, messages...)
}
