package dedup_test

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// A gauge measures how many handlers run at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

func (g *gauge) around(h handler) handler {
	return func(ctx context.Context, m message) error {
		g.add(1)
		defer g.add(-1)
		return h(ctx, m)
	}
}

func TestMaxHandlersAppliesBeforeTheClaim(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.HoldOnDoubt = true
		r.cfg.MaxHandlers = 5
		var running gauge
		c := r.leased(running.around(taking(4 * time.Second)))
		q := r.queue(orders(many("A", 100)))
		q.deliver(c)
		equal(r.T, "records after one invocation", len(r.store.Records()), q.ended["done"])
		q.drain(same(c), 0, "map[done:100]")
		equal(r.T, "most at once", running.most, 5)
	})
}

func TestMaxHandlersHoldsAcrossBatches(t *testing.T) {
	allModes(t, func(r *rig, worker maker) {
		r.cfg.MaxHandlers = 4
		var running gauge
		c := worker(r, running.around(taking(time.Second)))
		var batches sync.WaitGroup
		for _, letter := range []string{"A", "B", "C"} {
			batches.Go(func() { r.expect(c, orders(many(letter, 3)), "processed processed processed") })
		}
		batches.Wait()
		equal(r.T, "most at once", running.most, 4)
	})
}

func TestRateSpacesOutStartsAndPutsOffTheRestUnclaimed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Rate = 2
		c := r.leased(nil)
		q := r.queue(orders(many("A", 100)))
		for _, result := range q.deliver(c) {
			if result.Outcome != dedup.Processed && result.Outcome != dedup.Deferred {
				r.Errorf("a message was %s", result.Outcome)
			}
		}
		if done := q.ended["done"]; done < 59 || done > 60 {
			r.Errorf("%d messages ran in 29.5 s", done)
		}
		equal(r.T, "records", len(r.store.Records()), q.ended["done"])
		q.drain(same(c), 0, "map[done:100]")
	})
}

func TestKnownDuplicatesDoNotWaitForTheLimits(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Rate = 0.001
		c := r.leased(nil)
		r.expectWithin(invocation, c, orders("A"), "processed")
		r.expectWithin(invocation, c, orders("A B"), "duplicate deferred")
	})
}

func TestWrongLimitsAreRefused(t *testing.T) {
	for want, cfg := range map[string]dedup.Config{
		"Config.RideOut is 24ns": {RideOut: 24}, "Config.Timeout is 10ns": {Timeout: 10},
		"Config.MaxHandlers is -1": {MaxHandlers: -1}, "Config.Rate is NaN": {Rate: math.NaN()},
	} {
		cfg.Name = "test"
		cfg.Key = dedup.MessageID()
		_, err := dedup.New(cfg, dedup.Repeatable(failing(nil)))
		mentions(t, err, want)
	}
}
