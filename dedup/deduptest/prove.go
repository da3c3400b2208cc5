package deduptest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// invocationTime is how long each delivery may take. Nothing waits for it.
const invocationTime = time.Minute

// A Setup prepares one schedule. It makes everything that the handler affects
// afresh, and returns the mode under test, on [Run.Store] or a [Faulty] store,
// and the invariant that must hold once every message has been dealt with.
type Setup func(r *Run) (mode dedup.Mode, invariant func() error)

// Prove delivers a batch under each of these schedules, redelivers what is left
// as a queue would, and then checks the invariant:
//
//   - once; twice in turn; twice in one batch; and to two workers at once
//   - a crash before, and after, each store call
//   - a lost reply to each store call
//   - a second worker arriving before, and after, each store call, both during
//     the first one's lease and when that has run out
//
// Sending an outbox counts as a store call, as does each call that a step makes
// to [Run.Store].
//
// It fails t with the name of each schedule that broke the invariant. cfg should
// be the consumer's real configuration; Prove replaces its clock.
func Prove(t testing.TB, cfg dedup.Config, batch dedup.Batch, setup Setup) {
	t.Helper()
	p := proof{t.Context(), cfg, batch, setup}
	calls, err := p.rehearse()
	if err != nil {
		t.Errorf("schedule %q: %v", "delivered once", err)
		return
	}
	all, broken := schedules(calls), 0
	for _, s := range all {
		if err := p.try(s.play); err != nil {
			t.Errorf("schedule %q: %v", s.name, err)
			broken++
		}
	}
	t.Logf("the invariant held under %d of %d schedules", len(all)+1-broken, len(all)+1)
}

type proof struct {
	ctx   context.Context
	cfg   dedup.Config
	batch dedup.Batch
	setup Setup
}

// rehearse runs the batch with no faults, and lists the store calls that it makes.
func (p proof) rehearse() (calls []string, err error) {
	err = p.try(func(r *Run) {
		r.settle(r.deliver(r.worker(1), r.left, func(_ int, name string, call func() error) error {
			calls = append(calls, name)
			return call()
		}))
	})
	if err != nil || len(calls) > 0 {
		return calls, err
	}
	// Repeatable mode makes no calls. Any other would pass with nothing proved, and
	// gives itself away: only a store can tell a new worker of a duplicate.
	_ = p.try(func(r *Run) {
		r.deliver(r.worker(1), r.left, nil)
		for i := range r.left {
			if r.deliver(r.worker(1), r.left[i:i+1], nil)[0].Outcome == dedup.Duplicate {
				err = errors.New("no fault can reach the mode's store: use Run.Store or deduptest.Faulty")
			}
		}
	})
	return nil, err
}

func (p proof) try(play func(*Run)) (err error) {
	if len(p.batch.Deliveries) == 0 {
		return errors.New("the batch is empty")
	}
	r := &Run{proof: p, left: slices.Clone(p.batch.Deliveries)}
	mode, invariant := p.setup(r)
	r.mode = mode
	if invariant == nil {
		return errors.New("the invariant is nil")
	}
	if _, err := dedup.New(p.cfg, r.mode); err != nil {
		return err
	}
	play(r)
	if err := r.drain(); err != nil {
		return err
	}
	return invariant()
}
