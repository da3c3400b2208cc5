package deduptest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// A Run is the playing of one schedule.
type Run struct {
	proof
	mode   dedup.Mode
	clock  Clock
	outbox Outbox
	left   []dedup.Delivery // still in the queue
}

// Store returns a new in-memory store, under the run's faults.
func (r *Run) Store() dedup.Store { return Faulty(new(Store)) }

// Sent returns what handlers have emitted so far. Prove sends it here, and uses
// the configuration's own Outbox only to check messages.
func (r *Run) Sent() []dedup.Outgoing { return r.outbox.Sent() }

// Now is the run's clock, which jumps ahead to end leases.
func (r *Run) Now() time.Time { return r.clock.Now() }

// worker starts a consumer with an empty cache. With one lane at a time, it
// makes the same store calls in the same order on every run.
func (r *Run) worker(concurrency int) *dedup.Consumer {
	cfg := r.cfg
	cfg.Concurrency = concurrency
	cfg.Now = r.Now
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	if cfg.Outbox != nil {
		cfg.Outbox = faultySender{cfg.Outbox, &r.outbox}
	}
	c, _ := dedup.New(cfg, r.mode) // try has checked it
	return c
}

// deliver is one invocation, whose store calls go through f unless that is nil.
func (r *Run) deliver(c *dedup.Consumer, deliveries []dedup.Delivery, f fault) []dedup.Result {
	ctx, cancel := context.WithTimeout(withFault(r.ctx, f), invocationTime)
	defer cancel()
	batch := r.batch
	batch.Deliveries = slices.Clone(deliveries)
	return c.Process(ctx, batch)
}

// settle removes from the queue what a delivery of all of it acknowledged,
// and returns the first result that did not.
func (r *Run) settle(results []dedup.Result) (first dedup.Result) {
	var left []dedup.Delivery
	for i, d := range r.left {
		if !results[i].Ack() {
			left = append(left, d)
			if len(left) == 1 {
				first = results[i]
			}
		}
	}
	r.left = left
	return first
}

func (r *Run) outliveLeases() { r.clock.Advance(2*invocationTime + r.cfg.ClockSkew) }

// drain redelivers to new workers until the queue is empty.
func (r *Run) drain() error {
	var stuck dedup.Result
	for round := 0; len(r.left) > 0; round++ {
		if round > len(r.batch.Deliveries)*cmp.Or(r.cfg.MaxAttempts, dedup.DefaultMaxAttempts)+1 {
			return fmt.Errorf("message %s is never acknowledged: it is %s (%v)", stuck.MessageID, stuck.Outcome, stuck.Err) //nolint:errorlint // it may be nil
		}
		r.outliveLeases()
		for i := range r.left {
			r.left[i].Receives++
		}
		stuck = r.settle(r.deliver(r.worker(1), r.left, nil))
	}
	return nil
}
