package dedup_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func TestRepairsEndAHold(t *testing.T) {
	for want, repair := range map[string]func(dedup.Repairs, *rig) error{
		"duplicate": func(repairs dedup.Repairs, r *rig) error { return repairs.MarkDone(r.Context(), r.record("A")) },
		"processed": func(repairs dedup.Repairs, r *rig) error { return repairs.MarkRetry(r.Context(), r.record("A")) },
	} {
		subtest(t, want, func(r *rig) {
			r.cfg.HoldOnDoubt = true
			c := r.leased(once(failing(dedup.Uncertain(errBoom))))
			r.expect(c, orders("A"), "failed")
			r.expect(c, orders("A"), "rejected:held")
			expires := r.record("A").Expires

			equal(r.T, "error", repair(dedup.Repairs{Store: r.store, Retention: time.Hour}, r), nil)
			equal(r.T, "repaired", new(r.record("A")).Repaired(), true)
			equal(r.T, "expiry", r.record("A").Expires, expires)
			r.expect(c, orders("A"), want)
		})
	}
}

func TestRepairsRefuseWhatTheyMustNotChange(t *testing.T) {
	withRig(t, func(r *rig) {
		repairs := dedup.Repairs{Store: r.store}
		c := r.leased(failing(errBoom))
		r.expect(c, orders("A"), "failed")
		seen := r.record("A")
		mentions(r.T, repairs.MarkRetry(r.Context(), seen), "is failing")

		r.expect(c, orders("A"), "failed")
		equal(r.T, "ErrChanged", errors.Is(repairs.MarkDone(r.Context(), seen), dedup.ErrChanged), true)

		r.overwrite("A", func(rec *dedup.Record) {
			rec.Status = dedup.StatusInProgress
			rec.LeaseEnd = time.Now().Add(time.Minute)
		})
		mentions(r.T, repairs.MarkDone(r.Context(), r.record("A")), "is running")
	})
}

func TestARepairSendsAnOutboxAndKeepsItsRecordForTheRetention(t *testing.T) {
	withRig(t, func(r *rig) {
		r.overwrite("A", func(rec *dedup.Record) {
			rec.Status = dedup.StatusCommitted
			rec.Outbox = `[{"queue":"next","body":"hello","id":"1"}]`
		})
		var outbox deduptest.Outbox
		equal(r.T, "error", dedup.Repairs{Store: r.store, Retention: time.Hour}.SendOutbox(r.Context(), r.record("A"), &outbox), nil)
		equal(r.T, "messages sent", len(outbox.Sent()), 1)
		equal(r.T, "status", r.record("A").Status, dedup.StatusCompleted)
		equal(r.T, "life", time.Until(r.record("A").Expires), time.Hour+time.Second)
	})
}
