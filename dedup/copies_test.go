package dedup_test

import (
	"context"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

func TestCopiesShareOnlyARecordedSuccessOrARetry(t *testing.T) {
	for _, tc := range []struct {
		err        error
		want, runs string
	}{
		{nil, "processed duplicate duplicate", "A"},
		{errBoom, "failed failed failed", "A"},
		{dedup.ErrIgnore, "ignored ignored ignored", "A A A"},
		{dedup.Permanent(errBoom), "dead:permanent dead:permanent dead:permanent", "A A A"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			recordingModes(t, func(r *rig, worker maker) {
				r.expect(worker(r, failing(tc.err)), withDLQ(orders("A A A"), nil), tc.want)
				r.wantRuns(tc.runs)
			})
		})
	}
	subtest(t, "repeatable records no success", func(r *rig) {
		r.expect(r.repeatable(nil), orders("A A"), "processed processed")
		r.expect(r.repeatable(failing(errBoom)), orders("B B"), "failed failed")
		r.wantRuns("A A B")
	})
}

func TestACopyThatDiffersInAnAttributeReachesTheHandler(t *testing.T) {
	for want, err := range map[string]error{"ignored processed": dedup.ErrIgnore, "dead:permanent processed": dedup.Permanent(errBoom)} {
		t.Run(want, func(t *testing.T) {
			singleModes(t, func(r *rig, worker maker) {
				c := worker(r, func(_ context.Context, m message) error {
					if m.Attributes["stage"] == "test" {
						return err
					}
					return nil
				})
				b := withDLQ(orders("A A"), nil)
				b.Deliveries[0].Attributes = map[string]string{"stage": "test"}
				b.Deliveries[1].ID = b.Deliveries[0].ID // as RabbitMQ's producers may arrange
				r.expect(c, b, want)
			})
		})
	}
}

func TestOneMessageTwiceInABatchGetsOneVerdict(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		b := orders("A")
		b.Deliveries = append(b.Deliveries, b.Deliveries[0])
		r.expect(worker(r, once(failing(dedup.ErrIgnore))), b, "ignored ignored")
		r.expect(worker(r, nil), b, "processed duplicate")
	})
}

func TestCopyWithAnotherPayload(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.expect(worker(r, nil), orders("A=10 A=99 A=10"), "processed rejected:conflict duplicate")
		r.expect(worker(r, nil), orders("A=99 A=10"), "rejected:conflict duplicate")
		r.expect(worker(r, once(failing(errBoom))), orders("B=10 B=99"), "failed processed")
	})
	subtest(t, "repeatable", func(r *rig) {
		r.expect(r.repeatable(nil), orders("A=10 A=99"), "processed processed")
	})
}

// A narrow fingerprint says which messages repeat a recorded effect. It does
// not say that a handler would ignore or refuse them alike.
func TestNarrowFingerprintDoesNotLoseACopyThatDiffers(t *testing.T) {
	for name, fingerprint := range map[string]dedup.Fingerprint{"none": dedup.NoFingerprint(), "fields": dedup.FingerprintFields("sku")} {
		t.Run(name, func(t *testing.T) {
			recordingModes(t, func(r *rig, worker maker) {
				r.cfg.Fingerprint = fingerprint
				r.expect(worker(r, once(failing(dedup.ErrIgnore))), orders("A=0 A=5 A=6"), "ignored processed duplicate")
				r.expect(worker(r, once(failing(dedup.Permanent(errBoom)))), orders("B=0 B=5"), "rejected:permanent processed")
			})
			subtest(t, "repeatable", func(r *rig) {
				r.cfg.Fingerprint = fingerprint
				r.expect(r.repeatable(nil), orders("A=1 A=1 A=2"), "processed processed processed")
			})
		})
	}
}

func TestCopyOfAnUnrecordedSuccessDoesNotRun(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.onSwap = failCompletionsFor(time.Hour)
		r.expect(r.leased(nil), orders("A A"), "processed duplicate")
		r.wantRuns("A")
	})
}

// inGroups makes an ordered batch whose messages have the given one-letter groups.
func inGroups(words, groups string) dedup.Batch {
	b := fifo(words)
	for i := range b.Deliveries {
		b.Deliveries[i].Group = groups[i : i+1]
	}
	return b
}

func TestNoLaneWaitsOnACopyThatHasNotStarted(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		r.expect(worker(r, only("A", failing(errBoom))), inGroups("A K K", "xxy"), "failed unstarted processed")
	})
}

func TestCopiesInOppositeOrderDoNotDeadlock(t *testing.T) {
	subtest(t, "repeatable", func(r *rig) {
		r.expect(r.repeatable(sleeping(time.Second)), inGroups("A B B A", "xxyy"), "processed processed processed processed")
	})
	singleRecordingModes(t, func(r *rig, worker maker) {
		r.expect(worker(r, sleeping(time.Second)), inGroups("A B B A", "xxyy"), "processed duplicate processed duplicate")
		r.wantRunsInAnyOrder("A B")
	})
}

func TestLaneWaitsForACopyThatIsRunning(t *testing.T) {
	for want, length := range map[string]time.Duration{
		"processed processed duplicate": 3 * time.Second,
		"failed processed unstarted":    time.Hour,
	} {
		subtest(t, want, func(r *rig) {
			c := r.leased(func(ctx context.Context, m message) error {
				time.Sleep(time.Second)
				return only("K", sleeping(length))(ctx, m)
			})
			r.expectWithin(time.Minute, c, inGroups("K B K", "xyy"), want)
			r.wantRunsInAnyOrder("B K")
		})
	}
}
