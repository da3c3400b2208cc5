package dedup_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
)

type fieldError struct{ field string }

func (e *fieldError) Error() string { return e.field }

func TestWhatAHandlersErrorMeans(t *testing.T) {
	for _, tc := range []struct {
		name string
		h    handler
		want string
	}{
		{"plain", failing(errBoom), "failed"},
		{"permanent", failing(fmt.Errorf("wrapped: %w", dedup.Permanent(errBoom))), "rejected:permanent"},
		{"ignore", failing(fmt.Errorf("wrapped: %w", dedup.ErrIgnore)), "ignored"},
		{"ignore joined to a failure", failing(errors.Join(dedup.ErrIgnore, errBoom)), "failed"},
		{"nil, marked", failing(dedup.Permanent(dedup.Uncertain(nil))), "processed"},
		{"panic fails its own message alone", func(context.Context, message) error { panic("oops") }, "failed"},
		{"nil pointer as an error", failing((*fieldError)(nil)), "failed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			singleModes(t, func(r *rig, worker maker) {
				r.expect(worker(r, only("B", tc.h)), orders("A B C"), "processed "+tc.want+" processed")
			})
		})
	}
}

func TestIgnoringLeavesTheKeyFree(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		c := worker(r, once(failing(dedup.ErrIgnore)))
		r.expect(c, orders("A"), "ignored")
		r.expect(c, orders("A=2"), "processed")
	})
}

func TestExhaustedMessageIsDeadLetteredAndARedriveStartsAfresh(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.cfg.MaxAttempts = 3
		for range 2 {
			for i, want := range []string{"failed", "failed", "dead:exhausted"} {
				res := r.expect(worker(r, failing(errBoom)), withDLQ(orders("A"), nil), want)[0]
				equal(r.T, "failures", res.Failures, i+1)
				mentions(r.T, res.Err, "boom")
			}
		}
	})
}

func TestCorrectedPayloadStartsItsOwnCount(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.cfg.MaxAttempts = 2
		c := worker(r, failing(errBoom))
		r.expect(c, orders("A=1"), "failed")
		r.expect(c, orders("A=2"), "failed")
	})
}

func TestTwoPayloadsThatFailInTurnReachTheLimit(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.cfg.MaxAttempts = 2
		c := worker(r, failing(errBoom))
		r.expect(c, orders("A=1"), "failed")
		r.expect(c, orders("A=2"), "failed")
		r.expect(c, redelivered(orders("A=1")), "rejected:exhausted")
	})
}

func TestAPayloadIsNotBlamedForAnothersFailures(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.cfg.MaxAttempts = 2
		c := worker(r, failing(errBoom))
		r.expect(c, orders("A=1"), "failed")
		r.expect(c, redelivered(orders("A=2")), "failed")
		r.expect(c, orders("A=1"), "rejected:exhausted")
	})
}

func TestAStoreWithOnlyTheOldFieldsStillReachesTheLimit(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.cfg.MaxAttempts = 2
		r.store.onSwap = func(ctx context.Context, w dedup.Write, _ func() error) error {
			w.Record.FailuresByPayload = ""
			return r.store.Store.Swap(ctx, w)
		}
		c := worker(r, failing(errBoom))
		r.expect(c, orders("A=1"), "failed")
		r.expect(c, orders("A=2"), "failed")
		r.expect(c, redelivered(orders("A=1")), "rejected:exhausted")
	})
}

func TestRepeatedWriteDoesNotCountAFailureTwice(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.MaxAttempts = 3
		r.store.onSwap = func(_ context.Context, _ dedup.Write, write func() error) error {
			r.store.onSwap = nil
			_ = write() // its reply is lost, and another worker fails before the SDK's retry
			r.expect(r.transactional(failing(errBoom)), orders("A"), "failed")
			return write()
		}
		r.expect(r.transactional(failing(errBoom)), orders("A"), "failed")
		equal(r.T, "failures", r.record("A").Failures, 2)
	})
}

func TestDeniedDeadLetterIsNotAcknowledged(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.cfg.MaxAttempts = 1
		res := r.expect(worker(r, failing(errBoom)), withDLQ(orders("A"), errors.New("denied")), "rejected:exhausted")[0]
		mentions(r.T, res.Err, "boom")
		mentions(r.T, res.Err, "denied")
		equal(r.T, "failures", r.record("A").Failures, 1)
	})
}

func TestDeadLetterIsToldWhichMessageAndWhy(t *testing.T) {
	withRig(t, func(r *rig) {
		b := bodies(`{"id":"A"}`, `{}`)
		b.DeadLetter = func(_ context.Context, i int, res dedup.Result) error {
			equal(r.T, "dead letter", fmt.Sprintf("%d %s %s", i, res.MessageID, res.Reason), "1 m2 no-key")
			return nil
		}
		r.expect(r.leased(nil), b, "processed dead:no-key")
	})
}

func TestRepeatableGoesByTheReceiveCount(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.MaxAttempts = 2
		c := r.repeatable(only("B", failing(errBoom)))
		r.expect(c, orders("A B"), "processed failed")
		r.expect(c, redelivered(orders("A B")), "processed rejected:exhausted")
	})
}

func TestStoreOutageMeansRetryAndTheNextBatchRecovers(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		c := worker(r, nil)
		r.store.onSwap = func(context.Context, dedup.Write, func() error) error { return errDown }
		r.store.onCommit = func(context.Context, []dedup.Write, func() error) error { return errDown }
		equal(r.T, "failures", r.expect(c, orders("A B"), "unavailable unavailable")[0].Failures, 0)
		r.wantRuns("")
		r.store.onSwap, r.store.onCommit = nil, nil
		r.expect(c, redelivered(orders("A B")), "processed processed")
	})
}
