package dedup

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// maxWaitForOthers bounds the wait for a probe, or to run alone, where there is no deadline.
const maxWaitForOthers = 30 * time.Second

// waitForWitnesses is the age before which a message is not blamed for an overrun
// with no success beside it. If it is an outage, other messages may show that by then.
const waitForWitnesses = 15 * time.Minute

// errLimited is in the error of a message that is put off by the consumer's own
// limits. That is a backlog, and not an outage.
var (
	errLimited     = errors.New("it has to wait")
	errRateLimited = fmt.Errorf("%w: Config.Rate allows no more starts in the time that is left", errLimited)
	errNotAlone    = fmt.Errorf("%w: it must run alone, as it may kill its worker, and other handlers are still running", errLimited)
)

// An admission is one job's permission to run. It comes before the claim, so a job
// that is turned away costs no write and leaves no doubt.
//
// It refers to nothing of the batch, since a handler that is abandoned keeps it.
type admission struct {
	route     *route
	timetable timetable
	stream    bool

	// These describe its job. Each time is zero if it is not known.
	recordID   string
	sentAt     time.Time
	firstTried time.Time
	lastTried  time.Time // when the key's previous attempt ended

	slots   int64 // that it holds in the limiter
	passage passage

	besideSuccess bool // another message succeeded in the same bulk call, so there is no outage
}

// admit waits until the job may run. If it may not, the result says why. Otherwise
// the caller must call leave.
func (l *lane) admit(j *job) (*admission, Result) {
	ad := &admission{route: j.route, timetable: l.batch.timetable, stream: l.batch.stream}
	ad.describe(j)
	j.attempt.alone = j.attempt.mayKillItsWorker()
	if !ad.hasTime(l.ctx) || !j.route.ownLimiter.acquire(l.batch.waitCtx, 1, ad.lastStart()) {
		return nil, Result{Outcome: Unstarted}
	}
	if refusal, admitted := ad.wait(l.batch.waitCtx, j.attempt.alone); !admitted {
		ad.leave(Unstarted)
		return nil, refusal
	}
	return ad, Result{}
}

func (ad *admission) describe(j *job) {
	ad.recordID = j.recordID
	ad.firstTried = j.delivery.FirstTried
	ad.lastTried = j.lastTried()
	ad.sentAt = j.delivery.SentAt
	if ad.sentAt.IsZero() {
		ad.sentAt = ad.firstTried
	}
}

// wait passes the breaker and the limits. What concerns only the job's route comes
// first, so that the job holds up no other route while it waits for that.
func (ad *admission) wait(ctx context.Context, alone bool) (refusal Result, admitted bool) {
	route := ad.route
	outage := Result{Outcome: Deferred, Err: ErrOutage, RetryAfter: probeInterval}
	ad.passage = route.breaker.pass(ctx, ad.recordID, ad.lastStartAfterOthers())
	if !ad.passage.allowed {
		return outage, false
	}
	if !route.ownLimiter.waitForRate(ctx, ad.lastStart()) {
		return Result{Outcome: Deferred, Err: errRateLimited}, false
	}

	switch {
	case !alone && route.limiter.acquire(ctx, 1, ad.lastStart()):
		ad.slots = 1
	case alone && route.limiter.acquire(ctx, route.limiter.allSlots, ad.lastStartAfterOthers()):
		ad.slots = route.limiter.allSlots
	case alone && !ad.timetable.hasDeadline():
		return Result{Outcome: Deferred, Err: errNotAlone}, false
	default:
		return Result{Outcome: Unstarted}, false
	}
	if !route.breaker.stillAllows(&ad.passage) {
		return outage, false
	}
	if ad.isTooLate() {
		return Result{Outcome: Unstarted}, false
	}
	if !route.limiter.waitForRate(ctx, ad.lastStart()) {
		return Result{Outcome: Deferred, Err: errRateLimited}, false
	}
	return Result{}, true
}

// leave gives back what the admission holds.
func (ad *admission) leave(outcome Outcome) {
	if ad.passage.isProbe {
		ad.route.breaker.endProbe(outcome)
	}
	ad.route.limiter.release(ad.slots)
	ad.route.ownLimiter.release(1)
}

// lastStart returns the last moment at which the handler, going by its recent runs,
// can start and still finish. It is zero if there is no deadline.
func (ad *admission) lastStart() time.Time {
	if !ad.timetable.hasDeadline() {
		return time.Time{}
	}
	return ad.timetable.lastStartFor(ad.route.pace.timeNeeded())
}

func (ad *admission) lastStartAfterOthers() time.Time {
	if !ad.timetable.hasDeadline() {
		return time.Now().Add(maxWaitForOthers)
	}
	return ad.lastStart()
}

func (ad *admission) hasTime(ctx context.Context) bool {
	return ctx.Err() == nil && !ad.isTooLate()
}

func (ad *admission) isTooLate() bool {
	return ad.timetable.hasDeadline() && !time.Now().Before(ad.lastStart())
}

// groupLimit returns the most messages, up to limit, that the handler has time for.
func (ad *admission) groupLimit(limit int) int {
	if ad.timetable.hasDeadline() {
		limit = ad.route.pace.groupLimit(time.Until(ad.timetable.cancelAt), limit)
	}
	if ad.route.timeout > 0 {
		limit = ad.route.pace.groupLimit(ad.route.timeout, limit)
	}
	return limit
}

// newWatch returns the watch for one run of the handler on that many messages.
func (ad *admission) newWatch(messages int) *watch {
	w := &watch{timetable: ad.timetable, timeout: ad.route.timeout, pace: ad.route.pace, messages: messages}
	if w.timeout > 0 {
		w.timedOut = make(chan struct{})
	}
	return w
}

// judge is [failureRules.judge], except that a failure which may be part of an
// outage is put off and not counted.
func (ad *admission) judge(end handlerEnd, failures int) Result {
	result := ad.route.rules.judge(end, failures)
	counted := result.Outcome == Failed || result.Reason == ReasonExhausted
	if ad.route.breaker == nil || !counted {
		return result
	}
	if ad.besideSuccess {
		ad.route.breaker.noteOwnFailure(ad.recordID)
		return result
	}
	evidence := ad.route.breaker.noteFailure(ad.recordID)
	// A message that hangs may be all that a FIFO queue can deliver, so for an
	// overrun it is enough that no other key has failed for a while.
	hangsAlone := end.overran && evidence.failsAlone && time.Since(ad.sentAt) >= waitForWitnesses
	toBlame := ad.othersSucceed() || hangsAlone || ad.seemsToBePoison(evidence)
	if evidence.breakerOpen || result.Reason == ReasonExhausted && !toBlame {
		return Result{Outcome: Deferred, Err: fmt.Errorf("%w: %w", ErrOutage, result.Err), Failures: failures, RetryAfter: probeInterval}
	}
	return result
}

// othersSucceed reports whether another message succeeded between this one's last
// attempt and this attempt. If the last is not known, a minute stands in for it.
func (ad *admission) othersSucceed() bool {
	if ad.lastTried.IsZero() {
		return time.Since(ad.passage.lastSuccess) < time.Minute
	}
	return !ad.passage.lastSuccess.Before(ad.lastTried)
}

// lastTried returns when the job's key was last tried, to within a second and never
// later than the truth. It is zero if that is not known.
func (j *job) lastTried() time.Time {
	records := j.route.records
	switch {
	case j.route.breaker == nil:
		return time.Time{}
	case records == nil:
		return j.route.tally.of(j).lastFailure
	}
	previous := j.attempt.previous()
	if previous == nil || previous.Expires.IsZero() {
		return time.Time{}
	}
	// A record expires one retention after its last write, rounded up to a second.
	age := records.now().Sub(previous.Expires.Add(-records.retention - time.Second))
	return time.Now().Add(-age)
}
