package dedup_test

import (
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// If it were acknowledged, the stream's next records would run, and a replay would run "b" behind them.
func TestASplitRecordOnAStreamWaitsForTheEventsBehindItsDeadLetter(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		c := r.leased(once(failing(errBoom)))
		b := withDLQ(bodies(`[{},{"id":"b"}]`), nil)
		b.Stream = true
		b.Deliveries[0].ArrivalID = "m1"
		r.expect(c, b, "failed")
		r.expect(c, b, "dead:no-key")
		r.wantRunsInAnyOrder("b b")
	})
}

func TestAStreamsLaneStopsBehindAnEffectThatWasNotRecorded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.onSwap = failCompletionsFor(time.Hour)
		b := orders("A1 A2")
		b.Stream = true
		r.expect(r.leased(nil), b, "processed unstarted")
		r.wantRuns("A1")
	})
}
