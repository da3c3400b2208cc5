package dedup

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Repeatable is the mode for an effect that is idempotent by nature, such as an
// upsert under a version guard. It keeps no records, so it costs nothing, and
// the handler runs again on every redelivery.
//
// Without records, it can only estimate a message's failures, from the queue's
// count of receives and what this worker has seen. It cannot isolate a message that
// kills the process.
func Repeatable[T any](handler func(context.Context, Message[T]) error) Mode {
	return newMode[T](repeatable, nil, handler != nil, func(l *lane, j *job, ad *admission) Result {
		ctx := l.handlerContext(j)
		w := ad.newWatch(1)
		w.supervise(ctx, func() {
			w.runHandler(ctx, func(ctx context.Context) error { return callHandler(ctx, j, false, handler) })
		})
		end := w.end()
		if end.err == nil {
			return Result{Outcome: Processed}
		}
		return ad.judge(end, l.estimateFailures(j))
	})
}

// estimateFailures returns how often a job in repeatable mode has failed before. It
// takes every earlier delivery for a failure, unless it knows of a reason not to.
func (l *lane) estimateFailures(j *job) int {
	seen := j.route.tally.of(j)
	failures := j.delivery.Receives - 1 - seen.uncounted
	waitedBehindAnother := l.batch.ordered && l.next > 0
	mayHaveBeenPutOff := j.route.breaker != nil || seen.uncounted > 0
	if seen.lastFailure.IsZero() && (waitedBehindAnother || mayHaveBeenPutOff) {
		// Its receives say little, so the first failure that this worker sees is not its last.
		failures = min(failures, j.route.rules.maxAttempts-2)
	}
	return max(failures, 0)
}

// tallySize is the number of messages in a tally.
const tallySize = 10_000

// A tally is what one worker remembers of the messages that it has handed back in
// repeatable mode.
type tally struct {
	entries *lru.Cache[tallyKey, tallyEntry]
}

type tallyKey struct{ messageID, recordID string }

type tallyEntry struct {
	uncounted   int       // deliveries that did not end in its own failure
	lastFailure time.Time // zero if its handler has not failed here
}

func newTally() *tally {
	entries, _ := lru.New[tallyKey, tallyEntry](tallySize) // only a size below 1 fails
	return &tally{entries}
}

func (t *tally) of(j *job) tallyEntry {
	entry, _ := t.entries.Get(tallyKey{j.delivery.ID, j.attempt.recordID})
	return entry
}

// note takes in the result of one delivery.
func (t *tally) note(r Result) {
	key := tallyKey{r.MessageID, r.RecordID}
	if r.Ack() {
		t.entries.Remove(key)
		return
	}
	entry, _ := t.entries.Get(key)
	if r.Outcome != Failed && r.Outcome != Rejected {
		entry.uncounted++
	}
	// A failure that was put off as a likely outage has the handler's error too.
	if r.Outcome == Failed || errors.Is(r.Err, ErrOutage) && r.Err != ErrOutage { //nolint:errorlint // it asks whether more is wrapped
		entry.lastFailure = time.Now()
	}
	t.entries.Add(key, entry)
}
