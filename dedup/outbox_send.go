package dedup

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
)

// Unsent returns the messages in the outbox of a [StatusCommitted] record.
func (r *Record) Unsent() ([]Outgoing, error) {
	var messages []Outgoing
	if err := json.Unmarshal([]byte(r.Outbox), &messages); err != nil {
		return nil, fmt.Errorf("the outbox of %s is unreadable", r.ID) // err may quote a body
	}
	return messages, nil
}

// sendOutboxes sends what the attempts' records hold, in order. If any of it
// fails, all of it is sent again later, under the same ids.
func sendOutboxes(ctx context.Context, sender Sender, attempts []*attempt) error {
	if sender == nil {
		return errNoOutbox
	}
	var all []Outgoing
	for _, a := range attempts {
		messages, err := a.lastSeen.Unsent()
		if err != nil {
			return err
		}
		all = append(all, messages...)
	}
	err := catchPanic(func() error { return sender.Send(ctx, all...) })
	if err != nil {
		return fmt.Errorf("sending the outbox: %w", err)
	}
	return nil
}

// markSent completes the records whose outboxes have been sent, up to limit at
// once. It keeps their owners, so the attempt that committed one can still tell
// that the effect was its own.
func (r *records) markSent(ctx context.Context, attempts []*attempt, limit int) error {
	errs := make(chan error, len(attempts))
	inParallel(attempts, limit, func(a *attempt) {
		sent := *a.lastSeen
		sent.Status = StatusCompleted
		sent.Outbox = ""
		if err := r.swap(ctx, a, sent); err != nil {
			errs <- fmt.Errorf("recording that the outbox was sent: %w", err)
		}
	})
	close(errs)
	return <-errs
}
