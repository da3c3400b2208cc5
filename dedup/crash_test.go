package dedup_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// deliverToAMortal makes one invocation on a new worker, which dies if its handler
// gets the key "A3". Nothing that a dead worker does reaches the store or the queue.
func deliverToAMortal(q *queue, worker maker) {
	r := q.r
	var dead atomic.Bool
	unlessDead := func(do func() error) error {
		if dead.Load() {
			return errDown
		}
		return do()
	}
	r.store.onSwap = func(_ context.Context, _ dedup.Write, do func() error) error { return unlessDead(do) }
	r.store.onCommit = func(_ context.Context, _ []dedup.Write, do func() error) error {
		return unlessDead(do)
	}
	c := worker(r, func(_ context.Context, m message) error {
		if m.Body.ID == "A3" {
			dead.Store(true)
		}
		time.Sleep(time.Second)
		return unlessDead(func() error { return nil })
	})
	before := q.left.Deliveries
	ended := q.ended
	q.ended = map[string]int{}
	q.deliver(c)
	if dead.Load() {
		q.left.Deliveries = before
	} else {
		for end, n := range q.ended {
			ended[end] += n
		}
	}
	q.ended = ended
	time.Sleep(3 * time.Minute)
}

func TestAMessageThatKillsItsWorkerIsIsolatedAndDeadLettered(t *testing.T) {
	for name, batch := range map[string]func(string) dedup.Batch{"standard": orders, "FIFO": fifo} {
		t.Run(name, func(t *testing.T) {
			recordingModes(t, func(r *rig, worker maker) {
				q := r.queue(batch(many("A", 10)))
				for len(q.left.Deliveries) > 0 && q.rounds < 10 {
					deliverToAMortal(q, worker)
				}
				equal(r.T, "ends", fmt.Sprint(q.ended), "map[dead:crashed:1 done:9]")

				// After a fix, a redrive runs.
				r.store.onSwap, r.store.onCommit = nil, nil
				r.expect(worker(r, nil), redelivered(batch("A3")), "processed")
			})
		})
	}
}

func TestASuspectRunsWithNoOtherHandlerInTheProcess(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.overwrite("S", func(rec *dedup.Record) {
			rec.Status = dedup.StatusReleased
			rec.Owner = "dead"
			rec.Unfinished = 2
		})
		var running gauge
		c := worker(r, running.around(taking(time.Second)))
		other := r.start(c, orders("A"))
		r.expect(c, redelivered(orders("S")), "processed")
		r.check(<-other, "processed")
		equal(r.T, "most at once", running.most, 1)
	})
}

func TestAttemptsThatEndAreNotTakenForCrashes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.onCommit = func(context.Context, []dedup.Write, func() error) error { return errDown }
		q := r.queue(fifo("A1 A2"))
		for range 20 {
			r.check(q.deliver(r.grouped(nil)), "unavailable unstarted")
		}
		r.store.onCommit = nil
		q.drain(same(r.grouped(nil)), 0, "map[done:2]")
		r.wantRuns("A1+A2")
	})
}

func TestANoteWhoseReplyIsLostIsNotTakenForACrash(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.onSwap = func(_ context.Context, _ dedup.Write, do func() error) error {
			_ = do()
			return errDown
		}
		q := r.queue(orders("A"))
		q.left.Deliveries[0].Receives = 3
		for range 10 {
			r.check(q.deliver(r.transactional(nil)), "unavailable")
		}
		r.store.onSwap = nil
		q.drain(same(r.transactional(nil)), 0, "map[done:1]")
	})
}

func TestASuspectThatCannotRunAloneSaysSo(t *testing.T) {
	withRig(t, func(r *rig) {
		r.overwrite("S", func(rec *dedup.Record) {
			rec.Status = dedup.StatusReleased
			rec.Owner = "dead"
			rec.Unfinished = 2
		})
		c := r.leased(taking(time.Hour))
		r.start(c, orders("A"))
		mentions(r.T, r.expect(c, redelivered(orders("S")), "deferred")[0].Err, "must run alone")
	})
}

func TestDeliveriesThatOverlapAreNotTakenForDeaths(t *testing.T) {
	withRig(t, func(r *rig) {
		b := withDLQ(fifo("A"), nil)
		b.Deliveries[0].Receives = 3
		b.Deliveries[0].ArrivalID = "arrival"
		var workers sync.WaitGroup
		for range 3 {
			c := r.transactional(sleeping(10 * time.Second))
			workers.Go(func() {
				if result := c.Process(r.Context(), b)[0]; result.Outcome == dedup.Rejected {
					t.Errorf("a slow message is %s: %v", result.Reason, result.Err)
				}
			})
			time.Sleep(time.Second)
		}
		workers.Wait()
		equal(t, "status", r.record("A").Status, dedup.StatusCompleted)
	})
}
