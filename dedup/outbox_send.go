package dedup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	messagesPerSend   = 50
	saveProgressEvery = time.Second
)

// ErrOutboxUnsent is in the error of a message whose transaction has committed, but
// whose outbox is not known to be sent. Its next delivery sends it.
var ErrOutboxUnsent = errors.New("the outbox is unsent")

// An unsentError is an [ErrOutboxUnsent] that has the text of its cause.
type unsentError struct{ error }

func (e unsentError) Unwrap() []error { return []error{e.error, ErrOutboxUnsent} }

// Unsent returns the messages in the outbox of a [StatusCommitted] record.
func (r *Record) Unsent() ([]Outgoing, error) {
	var messages []Outgoing
	if err := json.Unmarshal([]byte(r.Outbox), &messages); err != nil {
		return nil, fmt.Errorf("the outbox of %s is unreadable", r.ID) // err may quote a body
	}
	return messages, nil
}

// sendOutboxes sends what the attempts' records hold, in order. Whatever is not
// known to be sent is sent again later, under the same ids.
//
// A long outbox may take more than one invocation. So now and then, saveProgress is
// told what remains of the outbox that is being sent. It may be nil.
func (r *records) sendOutboxes(ctx context.Context, sender Sender, attempts []*attempt, saveProgress func(a *attempt, unsent []Outgoing)) error {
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
	if len(attempts) > 1 && len(all) > messagesPerSend {
		return errors.New("the outboxes are too long to be sent together")
	}
	lastSaved := time.Now()
	for len(all) > 0 {
		n := min(len(all), messagesPerSend)
		err := r.send(ctx, sender, all[:n])
		if err != nil {
			return fmt.Errorf("sending the outbox: %w", err)
		}
		all = all[n:]
		if saveProgress != nil && len(all) > 0 && time.Since(lastSaved) >= saveProgressEvery {
			saveProgress(attempts[0], all)
			lastSaved = time.Now()
		}
	}
	return nil
}

// send limits its call by the number of messages, as a FIFO group's go one by one.
func (r *records) send(ctx context.Context, sender Sender, messages []Outgoing) error {
	ctx, limit := limitCall(ctx, r.callTimeout+time.Duration(len(messages))*time.Second)
	return limit.end(catchPanic(func() error { return sender.Send(ctx, messages...) }))
}

// saveUnsent shortens a record's outbox. If the write is lost, more is sent again.
func (r *records) saveUnsent(ctx context.Context, a *attempt, unsent []Outgoing) {
	if a.lastSeen == nil || a.lastSeen.Status != StatusCommitted {
		return // another worker has finished it
	}
	shorter := *a.lastSeen
	if (&outbox{messages: unsent}).storeIn(&shorter) == nil {
		_ = r.swap(ctx, a, shorter)
	}
}

// markSent completes the records whose outboxes have been sent, up to limit at
// once. It keeps their owners, so the attempt that committed one can still tell
// that the effect was its own.
func (r *records) markSent(ctx context.Context, attempts []*attempt, limit int) error {
	errs := make(chan error, len(attempts))
	inParallel(attempts, limit, func(a *attempt) {
		if a.verdict() != unsent {
			return // another worker has finished it
		}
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
