package dedup_test

import (
	"context"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

func TestInvocationWithNoTimeLeftClaimsNothing(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		results := r.expectWithin(400*time.Millisecond, worker(r, nil), redelivered(orders("A B")), "unstarted unstarted")
		equal(r.T, "message id", results[1].MessageID, "m2")
		equal(r.T, "store calls", r.store.calls(), 0)
		r.wantRuns("")
	})
}

func TestThirdRecordHangsAndOnlyItIsReported(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		c := worker(r, only("C", sleeping(time.Hour)))
		r.expectWithin(3*time.Second, c, orders("A B C D"), "processed processed failed processed")
	})
}

func TestNothingStartsAfterTheAnswer(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		r.expectWithin(3*time.Second, worker(r, sleeping(time.Minute)), fifo("A1 A2"), "failed unstarted")
		time.Sleep(time.Hour)
		r.wantRuns("A1")
	})
}

func TestNothingStartsWithinTheMargin(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		r.expectWithin(time.Second, worker(r, sleeping(300*time.Millisecond)), fifo("A1 A2 A3"), "processed processed unstarted")
	})
}

func TestBeingCutOffAfterALateStartIsNotAFailure(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		r.cfg.MaxAttempts = 1
		c := worker(r, func(ctx context.Context, m message) error {
			time.Sleep(2 * time.Second)
			return only("A2", untilCancelled)(ctx, m)
		})
		r.expectWithin(6*time.Second, c, withDLQ(fifo("A1 A2"), nil), "processed interrupted")
		equal(r.T, "failures", r.record("A2").Failures, 0)
		r.expect(worker(r, nil), orders("A2"), "processed")
	})
}

func TestLeasedHandlerThatIsCutOffLeavesDoubt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expectWithin(time.Second, r.leased(func(ctx context.Context, _ message) error {
			<-ctx.Done()
			return dedup.Permanent(errBoom) // which hides the cause
		}), orders("A"), "failed")
		r.expect(r.leased(r.expectingDoubt(true)), orders("A"), "processed")
	})
}

func TestSuccessJustAfterCancellationIsRecorded(t *testing.T) {
	withRig(t, func(r *rig) {
		c := r.leased(func(ctx context.Context, _ message) error { <-ctx.Done(); return nil })
		r.expectWithin(time.Second, c, orders("A"), "processed")
		equal(r.T, "status", r.record("A").Status, dedup.StatusCompleted)
	})
}

func TestAnswerIsOnTimeWhateverHangs(t *testing.T) {
	subtest(t, "store", func(r *rig) {
		r.store.onCommit = func(context.Context, []dedup.Write, func() error) error { time.Sleep(time.Hour); return errDown }
		r.expectWithin(time.Second, r.grouped(nil), fifo("A1 A2"), "interrupted unstarted")
	})
	subtest(t, "decoder", func(r *rig) {
		r.cfg.Decode = func([]byte, any) error { time.Sleep(time.Hour); return nil }
		r.expectWithin(time.Second, r.leased(nil), orders("A"), "unstarted")
	})
	subtest(t, "dead-letter queue", func(r *rig) {
		b := bodies(`{}`)
		b.DeadLetter = func(context.Context, int, dedup.Result) error { time.Sleep(time.Hour); return nil }
		r.expectWithin(time.Second, r.leased(nil), b, "rejected:no-key")
	})
}
