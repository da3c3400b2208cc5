package dedup_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// arrived is fifo for a queue that names each arrival. It counts the dead letters.
func arrived(words, arrival string, letters *atomic.Int64) dedup.Batch {
	b := fifo(words)
	for i := range b.Deliveries {
		b.Deliveries[i].ArrivalID = arrival + b.Deliveries[i].ID
	}
	b.DeadLetter = func(context.Context, int, dedup.Result) error {
		letters.Add(1)
		return nil
	}
	return b
}

func TestASettledMessageStaysSettledAndARedriveRuns(t *testing.T) {
	for want, err := range map[string]error{"ignored": dedup.ErrIgnore, "dead:permanent": dedup.Permanent(errBoom), "dead:exhausted": errBoom} {
		t.Run(want, func(t *testing.T) {
			recordingModes(t, func(r *rig, worker maker) {
				var letters atomic.Int64
				r.cfg.MaxAttempts = 1
				r.expect(worker(r, only("A1", failing(err))), arrived("A1 A2", "first", &letters), want+" processed")
				sent := letters.Load()
				r.runs = nil

				// The response was lost, and the first message would now succeed. The
				// receive count is only a hint, so it may not show the redelivery.
				r.expect(worker(r, nil), redelivered(arrived("A1 A2", "first", &letters)), want+" duplicate")
				r.wantRuns("")
				r.expect(worker(r, nil), arrived("A1", "first", &letters), want)
				equal(r.T, "letters", letters.Load(), sent)
				equal(r.T, "effects of A1", r.record("A1").Status, dedup.StatusReleased)

				r.expect(worker(r, nil), redelivered(arrived("A1", "redrive", &letters)), "processed")
			})
		})
	}
}

func TestAMessageThatNeverRanStaysSettledToo(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		var letters atomic.Int64
		const want = "processed dead:conflict dead:unreadable"
		r.expect(worker(r, nil), arrived(`A1 A1=2 A2="x"`, "first", &letters), want)
		r.expect(worker(r, nil), redelivered(arrived(`A1 A1=2 A2="x"`, "first", &letters)), strings.Replace(want, "processed", "duplicate", 1))
		equal(r.T, "letters", letters.Load(), 2)
	})
}

func TestNoFollowerStartsUntilTheMarkIsWritten(t *testing.T) {
	// The message must stay too, or the queue would give its follower to the next batch.
	const want = "unavailable unstarted"
	for name, err := range map[string]error{"ignored": dedup.ErrIgnore, "dead-lettered": dedup.Permanent(errBoom)} {
		t.Run(name, func(t *testing.T) {
			recordingModes(t, func(r *rig, worker maker) {
				r.store.onSwap = func(_ context.Context, w dedup.Write, do func() error) error {
					if strings.HasPrefix(w.Record.ID, "settled:") {
						return errDown
					}
					return do()
				}
				r.expect(worker(r, only("A1", failing(err))), arrived("A1 A2", "first", new(atomic.Int64)), want)
			})
		})
	}
}

func TestARedeliveryWaitsIfItsMarkCannotBeRead(t *testing.T) {
	recordingModes(t, func(r *rig, worker maker) {
		r.store.getErr = errDown
		r.expect(worker(r, nil), redelivered(arrived("A1", "first", new(atomic.Int64))), "unavailable")
		r.wantRuns("")
	})
}

func TestAStaleWorkerCannotCommitASettledMessage(t *testing.T) {
	withRig(t, func(r *rig) {
		letters := new(atomic.Int64)
		stale := r.start(r.transactional(sleeping(time.Minute)), arrived("A1=100", "first", letters))
		r.expect(r.transactional(only("A1", failing(dedup.ErrIgnore))), redelivered(arrived("A1=100 A2", "first", letters)), "ignored processed")
		r.check(<-stale, "ignored")
		r.wantTotal(1)
	})
}

func TestAMessageThatWasSettledUnfetchedStaysSettled(t *testing.T) {
	for name, payload := range map[string]string{"one event": `{"id":"x"}`, "several": `[{"id":"x"},{"id":"y"}]`} {
		t.Run(name, func(t *testing.T) {
			recordingModes(t, func(r *rig, worker maker) {
				var letters atomic.Int64
				fetchErr := dedup.Permanent(errBoom)
				r.cfg.Unwrap = append(fetching(func(_ context.Context, body []byte, _ int) ([]byte, error) {
					if strings.Contains(string(body), "A1") {
						return []byte(payload), fetchErr
					}
					return body, nil
				}), dedup.Split(""))
				r.expect(worker(r, nil), arrived("A1 A2", "first", &letters), "dead:unreadable processed")

				fetchErr = nil
				r.expect(worker(r, nil), redelivered(arrived("A1 A2", "first", &letters)), "dead:unreadable duplicate")
				r.store.getErr = errDown
				r.expect(worker(r, nil), redelivered(arrived("A1", "first", &letters)), "unavailable")
				r.wantRuns("A2")
				equal(r.T, "letters", letters.Load(), 1)

				r.store.getErr = nil
				r.expect(worker(r, nil), redelivered(arrived("A1", "redrive", &letters)), "processed")
			})
		})
	}
}
