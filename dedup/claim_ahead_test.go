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
