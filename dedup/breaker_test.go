package dedup_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// A vendor fails every call while it is down, and always fails keys that start with P.
type vendor struct {
	down  atomic.Bool
	calls atomic.Int64
}

func (v *vendor) call(_ context.Context, m message) error {
	v.calls.Add(1)
	time.Sleep(10 * time.Millisecond)
	if v.down.Load() || m.Body.ID[0] == 'P' {
		return errBoom
	}
	return nil
}

func TestAnOpenBreakerCostsNoWriteAndNoCall(t *testing.T) {
	allModes(t, func(r *rig, worker maker) {
		r.cfg.RideOut = 24 * time.Hour
		var v vendor
		v.down.Store(true)
		c := worker(r, v.call)
		r.queue(orders(many("A", 10))).deliver(c)

		calls, writes := v.calls.Load(), r.store.swaps.Load()+r.store.commits.Load()
		results := r.expect(c, orders("B C"), "deferred deferred")
		equal(r.T, "ErrOutage", errors.Is(results[0].Err, dedup.ErrOutage), true)
		equal(r.T, "calls", v.calls.Load(), calls)
		equal(r.T, "writes", r.store.swaps.Load()+r.store.commits.Load(), writes)

		time.Sleep(10 * time.Second)
		r.expect(c, orders("B C D"), "deferred deferred deferred")
		equal(r.T, "probes", v.calls.Load(), calls+1)

		// The whole batch runs once its probe succeeds.
		v.down.Store(false)
		time.Sleep(30 * time.Second)
		r.expect(c, orders("B C D"), "processed processed processed")
	})
}

func TestAnOutageDeadLettersNothing(t *testing.T) {
	for name, batch := range map[string]func() dedup.Batch{
		"many keys": func() dedup.Batch { return orders(many("A", 10)) },
		"one key":   func() dedup.Batch { return orders("A") },
		"one group": func() dedup.Batch { return fifo(many("A", 10)) },
	} {
		t.Run(name, func(t *testing.T) {
			allModes(t, func(r *rig, worker maker) {
				r.cfg.RideOut = 24 * time.Hour
				var v vendor
				c := worker(r, v.call)
				r.expect(c, orders("Z"), "processed")
				v.down.Store(true)
				q := r.queue(batch())
				want := fmt.Sprintf("map[done:%d]", len(q.left.Deliveries))
				for range 100 {
					q.deliver(c)
					time.Sleep(5 * time.Second)
				}
				v.down.Store(false)
				q.drain(same(c), time.Minute, want)
			})
		})
	}
}

func TestPoisonAmongHealthyTrafficIsDeadLetteredOnTime(t *testing.T) {
	allModes(t, func(r *rig, worker maker) {
		r.cfg.RideOut = 24 * time.Hour
		c := worker(r, new(vendor).call)
		q := r.queue(orders("P"))
		healthy := 0
		q.drain(func() *dedup.Consumer {
			healthy++
			r.expect(c, orders(fmt.Sprint("H", healthy)), "processed")
			return c
		}, time.Minute, "map[dead:exhausted:1]")
		equal(r.T, "deliveries", q.rounds, dedup.DefaultMaxAttempts)
	})
}

func TestABurstOfPoisonDoesNotKeepHealthyMessagesOut(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.RideOut = 24 * time.Hour
		c := r.leased(new(vendor).call)
		poison := r.queue(orders(many("P", 8)))
		poison.deliver(c)
		time.Sleep(15 * time.Second)
		poison.deliver(c)
		r.expect(c, orders("H"), "processed")
	})
}

func TestALoneMessageThatHangsIsDeadLetteredWithTheBreakerOn(t *testing.T) {
	allModes(t, func(r *rig, worker maker) {
		r.cfg.RideOut = 24 * time.Hour
		r.cfg.Timeout = 10 * time.Second
		r.queue(fifo("A1 A2")).drain(same(worker(r, only("A1", untilCancelled))), time.Minute, "map[dead:exhausted:1 done:1]")
	})
}

func TestANewWorkerDoesNotTakeSilenceForAHang(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.RideOut = 24 * time.Hour
		r.cfg.Timeout = 10 * time.Second
		r.cfg.MaxAttempts = 1
		c := r.leased(only("A", untilCancelled))
		r.expect(c, orders("A"), "deferred")
		equal(r.T, "second reason", c.Process(r.Context(), orders("A"))[0].Reason, dedup.ReasonExhausted)
	})
}

func TestAYoungMessageIsNotBlamedForSilence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.RideOut = 24 * time.Hour
		r.cfg.Timeout = 10 * time.Second
		r.cfg.MaxAttempts = 1
		c := r.leased(only("A", untilCancelled))
		batch := orders("A")
		batch.Deliveries[0].SentAt = time.Now()
		r.expect(c, batch, "deferred")
		r.expect(c, batch, "deferred")
		time.Sleep(15 * time.Minute)
		equal(r.T, "reason", c.Process(r.Context(), batch)[0].Reason, dedup.ReasonExhausted)
	})
}
