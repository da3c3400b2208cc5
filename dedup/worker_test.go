package dedup_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// doneTimes has a batch note when each delivery is done, and with what outcome.
func doneTimes(b *dedup.Batch) func() string {
	var mu sync.Mutex
	start := time.Now()
	done := make([]string, len(b.Deliveries))
	b.OnDone = func(i int, result dedup.Result) {
		mu.Lock()
		defer mu.Unlock()
		done[i] += fmt.Sprint(result.Outcome, "@", time.Since(start).Round(time.Second))
	}
	return func() string { return fmt.Sprint(done) }
}

func TestEachMessageIsDoneAsSoonAsItsLaneDecidesIt(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		b := fifo("A1 A2 A3 B1")
		done := doneTimes(&b)
		r.expect(worker(r, only("A2", taking(40*time.Second))), b, "processed processed processed processed")
		equal(r.T, "done", done(), "[processed@0s processed@40s processed@40s processed@0s]")
	})
}

func TestASplitMessageIsDoneWithItsLastEvent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		b := bodies(`[{"id":"a"},{"id":"slow"}]`, `[{"id":"b"}]`)
		done := doneTimes(&b)
		r.expect(r.leased(only("slow", taking(40*time.Second))), b, "processed processed")
		equal(r.T, "done", done(), "[processed@40s processed@0s]")
	})
}

func TestEveryMessageIsDoneOnceWhenTheBatchIsCutOff(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.onSwap = func(_ context.Context, w dedup.Write, do func() error) error {
			if w.Record.ID == "test#A1" {
				time.Sleep(time.Minute)
			}
			return do()
		}
		b := fifo("A1 A2 B1")
		done := doneTimes(&b)
		r.expectWithin(10*time.Second, r.leased(nil), b, "interrupted unstarted processed")
		time.Sleep(time.Hour)
		equal(r.T, "done", done(), "[interrupted@10s unstarted@10s processed@0s]")
	})
}

func TestLanesHoldAcrossBatches(t *testing.T) {
	allModes(t, func(r *rig, worker maker) {
		r.cfg.Lane = dedup.Field("sku")
		c := worker(r, only("A1", taking(time.Minute)))
		first := r.start(c, orders("A1"))
		b := orders("A2 B1")
		done := doneTimes(&b)
		r.expect(c, b, "processed processed")
		equal(r.T, "done", done(), "[processed@1m0s processed@0s]")
		r.check(<-first, "processed")
	})
}

func TestASilentStoreIsUnavailableInTime(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.store.onSwap = func(ctx context.Context, _ dedup.Write, _ func() error) error { return untilCancelled(ctx, message{}) }
		r.store.onCommit = func(ctx context.Context, _ []dedup.Write, _ func() error) error {
			return fmt.Errorf("%w: %w", dedup.ErrRefused, untilCancelled(ctx, message{}))
		}
		start := time.Now()
		mentions(r.T, r.expect(worker(r, nil), orders("A"), "unavailable")[0].Err, "Config.StoreTimeout")
		if took := time.Since(start); took > 20*time.Second {
			r.Errorf("it took %v", took)
		}
	})
}

func TestTheStoreTimeoutDoesNotLimitAHandler(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.expect(worker(r, taking(time.Hour)), orders("A"), "processed")
	})
}

func TestARecordThatAnotherTransactionHoldsIsBusy(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Lane = dedup.Field("sku")
		r.store.onCommit = func(_ context.Context, writes []dedup.Write, do func() error) error {
			for _, w := range writes {
				if w.Record.ID == "test#A2" {
					return dedup.ErrBusy
				}
			}
			return do()
		}
		r.expect(r.grouped(nil), orders("A1 A2 A3"), "processed busy processed")
	})
}

func TestAWorkerThatIsStoppingGivesUpWhatIsStillWaiting(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.MaxHandlers = 1
		c := r.leased(taking(time.Minute))
		first := r.start(c, orders("A"))
		stopping := make(chan struct{})
		time.AfterFunc(time.Second, func() { close(stopping) })
		b := orders("B")
		b.Stopping = stopping
		done := doneTimes(&b)
		r.expect(c, b, "unstarted")
		equal(r.T, "done", done(), "[unstarted@1s]")
		r.check(<-first, "processed")
	})
}
