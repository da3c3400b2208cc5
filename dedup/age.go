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
	putOff := result.Outcome == Unavailable || result.Outcome == Deferred && !errors.Is(result.Err, errLimited)
	var why error
	switch {
	case l.isNearItsEnd(j):
		why = errors.New("its queue would soon have deleted it")
	case j.route.rideOut > 0 && putOff && j.delivery.Receives > 1 && l.timeWaited(j) > j.route.rideOut:
		why = fmt.Errorf("it has waited for more than %v (Config.RideOut)", j.route.rideOut.Round(time.Second))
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

// isNearItsEnd reports whether the job's queue is about to delete it.
func (l *lane) isNearItsEnd(j *job) bool {
	giveUpAt := j.delivery.GiveUpAt
	return !giveUpAt.IsZero() && !l.batch.consumer.cfg.Now().Before(giveUpAt)
}

// timeWaited returns how much of Config.RideOut the job has used, or zero if that is not known.
func (l *lane) timeWaited(j *job) time.Duration {
	since := j.delivery.SentAt
	if l.batch.stream || since.IsZero() {
		since = j.delivery.FirstTried
	}
	if since.IsZero() {
		return 0
	}
	return l.batch.consumer.cfg.Now().Sub(since)
}

// resultBehindAStop gives the result of a job that a stopped lane does not run. It is
// dead-lettered if its queue is about to delete it, and nothing must go before it.
func (l *lane) resultBehindAStop(j *job) Result {
	unstarted := Result{Outcome: Unstarted}
	mustWait := l.batch.ordered && (l.next == 0 || !l.jobs[l.next-1].currentResult().Ack())
	if mustWait || j.attempt.ownsRecord() {
		return unstarted
	}
	return l.settle(j, l.rejectIfTooOld(j, unstarted))
}
