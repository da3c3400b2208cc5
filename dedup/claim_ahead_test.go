package dedup_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// slowWrites makes each write take 5 ms, and A1's completion that much longer.
func slowWrites(r *rig, completion time.Duration) {
	r.store.onSwap = func(_ context.Context, w dedup.Write, do func() error) error {
		time.Sleep(5 * time.Millisecond)
		if w.Record.ID == "test#A1" && w.Record.Status == dedup.StatusCompleted {
			time.Sleep(completion)
		}
		return do()
	}
}

func TestALaneOfTenTakesElevenRoundTrips(t *testing.T) {
	for hold, trips := range map[bool]time.Duration{false: 11, true: 20} {
		withRig(t, func(r *rig) {
			r.cfg.HoldOnDoubt = hold
			slowWrites(r, 0)
			start := time.Now()
			r.expect(r.leased(r.expectingDoubt(false)), fifo(many("A", 10)), strings.TrimSpace(strings.Repeat("processed ", 10)))
			equal(r.T, "time", time.Since(start), trips*5*time.Millisecond)
			equal(r.T, "writes", r.store.swaps.Load(), 20)
			r.wantRuns(many("A", 10))
		})
	}
}

func TestTheNextHandlerWaitsForTheCompletionWithoutHoldingItsClaim(t *testing.T) {
	withRig(t, func(r *rig) {
		slowWrites(r, 3*time.Second)
		done := r.start(r.leased(r.expectingDoubt(false)), fifo("A1 A2"))
		time.Sleep(time.Second)
		r.wantRuns("A1")
		equal(r.T, "state of the follower", new(r.record("A2")).State(time.Now()), dedup.StateReady)
		r.check(<-done, "processed processed")
	})
}

func TestAFollowerIsNotClaimedUntilItsLeaderHasSucceeded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(r.leased(failing(errBoom)), fifo("A1 A2"), "failed unstarted")
		equal(r.T, "the follower's record", r.record("A2"), dedup.Record{})
	})
}

func TestAClaimMadeAheadIsGivenBackIfTimeRunsOut(t *testing.T) {
	withRig(t, func(r *rig) {
		slowWrites(r, 200*time.Millisecond)
		r.expectWithin(time.Second, r.leased(taking(300*time.Millisecond)), fifo("A1 A2"), "processed unstarted")
		equal(r.T, "state of the follower", new(r.record("A2")).State(time.Now()), dedup.StateReady)
		equal(r.T, "its status", r.record("A2").Status, dedup.StatusReleased)
	})
}

// A release that got no answer may yet land. It must not end a claim that a handler runs under.
func TestALateReleaseOfAClaimMadeAheadFreesNoRunningKey(t *testing.T) {
	for name, claimFails := range map[string]bool{"withdrawn": true, "given back": false} {
		subtest(t, name, func(r *rig) {
			var late *dedup.Write
			r.store.onSwap = func(_ context.Context, w dedup.Write, do func() error) error {
				switch {
				case w.Record.ID == "test#A1":
					if w.Record.Status == dedup.StatusCompleted {
						time.Sleep(time.Second)
					}
				case late == nil && w.Record.Status == dedup.StatusReleased:
					late = &w
					return errDown
				case late == nil && claimFails:
					return errDown
				}
				return do()
			}
			c := r.leased(only("A2", func(ctx context.Context, _ message) error {
				_ = r.store.Store.Swap(ctx, *late)
				return nil
			}))
			r.expectWithin(time.Minute, c, fifo("A1 A2"), "processed processed")
			r.expectWithin(time.Minute, r.leased(nil), fifo("A2"), "duplicate")
		})
	}
}

func TestAClaimMadeAheadIsNotHeldWhileASuspectRunsAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.overwrite("B1", func(record *dedup.Record) {
			record.Status, record.Owner, record.Unfinished = dedup.StatusReleased, "dead", 2
		})
		c := r.leased(func(_ context.Context, m message) error {
			time.Sleep(time.Second)
			if m.Body.ID == "B1" && r.record("A2").Status == dedup.StatusInProgress {
				r.Error("if B1 killed the worker now, A2 would be in doubt without having run")
			}
			return nil
		})
		done := r.start(c, fifo("A1 A2"))
		time.Sleep(time.Second / 2)
		r.expect(c, redelivered(fifo("B1")), "processed")
		r.check(<-done, "processed processed")
		r.wantRuns("A1 B1 A2")
	})
}

func TestASilentClaimDoesNotMakeTheLastMessageLookUnrecorded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.onSwap = func(ctx context.Context, w dedup.Write, do func() error) error {
			if w.Record.ID == "test#A2" {
				<-ctx.Done()
				return ctx.Err()
			}
			return do()
		}
		results := r.expectWithin(2*time.Second, r.leased(nil), fifo("A1 A2"), "processed unstarted")
		equal(r.T, "unrecorded", results[0].Unrecorded, false)
	})
}
