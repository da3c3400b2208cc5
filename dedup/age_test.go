package dedup_test

import (
	"context"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

func TestAMessageIsPutOffForNoLongerThanRideOut(t *testing.T) {
	allModes(t, func(r *rig, worker maker) {
		r.cfg.RideOut = time.Hour
		q := r.queue(orders("A"))
		q.drain(same(worker(r, failing(dedup.RetryAfter(errBoom, 0)))), 7*time.Minute, "map[dead:expired:1]")
		equal(r.T, "deliveries", q.rounds, 10)
	})
}

func TestAnOldMessageThatCanRunDoes(t *testing.T) {
	allModes(t, func(r *rig, worker maker) {
		r.cfg.RideOut = time.Hour
		q := r.queue(orders("A B"))
		q.left.Deliveries[0].GiveUpAt = time.Now()
		time.Sleep(2 * time.Hour) // in a backlog
		q.drain(same(worker(r, only("B", once(failing(errBoom))))), 0, "map[done:2]")
	})
}

func TestWhatItsQueueWouldDeleteIsDeadLetteredEvenWithTheStoreDown(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.store.getErr = errDown
		r.store.onSwap = func(context.Context, dedup.Write, func() error) error { return errDown }
		r.store.onCommit = func(context.Context, []dedup.Write, func() error) error { return errDown }
		b := withDLQ(fifo("A1 A2 A3 A4"), nil)
		for i := range b.Deliveries {
			b.Deliveries[i].ArrivalID = b.Deliveries[i].ID
			b.Deliveries[i].GiveUpAt = time.Now()
		}
		b.Deliveries[2].GiveUpAt = time.Now().Add(time.Hour)
		result := r.expect(worker(r, nil), b, "dead:expired dead:expired unstarted unstarted")[0]
		mentions(r.T, result.Err, errDown.Error())
	})
}

func TestWaitingForTheConsumersOwnRateIsNoOutage(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.RideOut = time.Hour
		r.cfg.Rate = 0.1
		q := r.queue(orders(many("A", 10)))
		time.Sleep(2 * time.Hour)
		q.drain(same(r.leased(nil)), 0, "map[done:10]")
	})
}
