package dedup

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// rejectIfTooOld rejects a job that would be retried, if it may wait no longer.
// Otherwise it returns result.
func (l *lane) rejectIfTooOld(j *job, result Result) Result {
	if result.Ack() || result.Outcome == Rejected {
		return result
	}
	cfg := &l.batch.consumer.cfg
	d := &j.delivery
	putOff := result.Outcome == Deferred || result.Outcome == Unavailable
	var why error
	switch {
	case !d.GiveUpAt.IsZero() && !cfg.Now().Before(d.GiveUpAt):
		why = errors.New("its queue would soon have deleted it")
	case cfg.RideOut > 0 && putOff && d.Receives > 1 && !d.SentAt.IsZero() && cfg.Now().Sub(d.SentAt) > cfg.RideOut:
		why = fmt.Errorf("it was sent more than %v ago (Config.RideOut)", cfg.RideOut.Round(time.Second))
	default:
		return result
	}
	cause := cmp.Or(result.Err, errors.New("it was "+string(result.Outcome)))
	result.Outcome = Rejected
	result.Reason = ReasonExpired
	result.Err = fmt.Errorf("%w, and it still could not be processed: %w", why, cause)
	result.RetryAfter = 0
	return result
}

// rejectOldFollowers dead-letters the jobs that a stopped lane did not reach, if
// their queue is about to delete them. An ordered lane keeps its order in that too.
func (l *lane) rejectOldFollowers() {
	for i := l.next; i < len(l.jobs); i++ {
		j := l.jobs[i]
		if l.batch.ordered && !l.jobs[i-1].currentResult().Ack() {
			return
		}
		if result := l.rejectIfTooOld(j, j.currentResult()); result.Outcome == Rejected && !j.attempt.ownsRecord() {
			j.finish(l.settle(j, result))
		}
	}
}
