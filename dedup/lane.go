package dedup

import (
	"context"
	"errors"
	"time"
)

var errCutOff = errors.New("still running when the batch had to be answered")

// A lane is a sequence of jobs that are taken one after another, on one goroutine.
type lane struct {
	batch   *batchRun
	meeting *bulkMeeting
	name    string
	jobs    []*job
	next    int // the index of the job that is being processed

	// ctx is the work context, with whatever middleware has added for that job.
	ctx context.Context

	// groupSize is the most jobs to put in the next transaction. It halves when a
	// group is refused, and doubles when one commits.
	groupSize int

	// stopped means that no further job may start. The rest stay Unstarted.
	stopped bool

	markFailed bool // the store did not take a mark, so the lane tries no more
}

func (l *lane) run() {
	// The queue keeps an ordered lane apart from other batches. Config.Lane needs a lock.
	if !l.batch.ordered && l.jobs[0].laneKey != "" {
		unlock, ok := l.batch.consumer.laneLocks.lock(l.batch.waitCtx, l.name)
		if ok {
			defer unlock()
		} else {
			l.stopped = true
		}
	}
	for ; l.next < len(l.jobs) && !l.stopped; l.next++ {
		j := l.jobs[l.next]
		result := l.finish(j, func() Result { return l.settle(j, l.rejectIfTooOld(j, l.decide(j))) })
		if l.batch.ordered && !result.Ack() {
			l.stopped = true
		}
		if l.batch.stream && result.Unrecorded {
			l.stopAfterUnrecorded()
		}
		if l.batch.stream && l.batch.isStopping() {
			l.stopped = true // a stream's lane can be too long to finish in a shutdown
		}
	}
	l.clearNotes()
	for ; l.next < len(l.jobs); l.next++ {
		j := l.jobs[l.next]
		l.finish(j, func() Result { return l.resultBehindAStop(j) })
	}
}

// finish gives the job its last result, from work, which runs inside the middleware.
func (l *lane) finish(j *job, work func() Result) Result {
	ctx := l.batch.workCtx
	middleware := l.batch.consumer.cfg.Middleware
	if len(middleware) > 0 {
		ctx = l.withScope(ctx, j)
	}
	result := l.throughMiddleware(ctx, j, middleware, func(ctx context.Context) Result {
		l.ctx = ctx
		start := time.Now()
		result := j.identify(work())
		result.Duration = time.Since(start)
		j.publish(result) // the rest of the middleware may be slow
		return result
	})
	j.finish(result)
	l.batch.early.finished(l.batch.wrapUpCtx, j)
	return result
}

// followers returns the jobs behind the one that is being processed.
func (l *lane) followers() []*job { return l.jobs[l.next+1:] }

func (l *lane) decide(j *job) Result {
	if result, decided := l.resultFromMark(j); decided {
		return result
	}
	switch {
	case j.dismissal != nil:
		return *j.dismissal
	case j.copies != nil:
		return l.decideCopy(j)
	}
	return l.process(j)
}

// process gives the job to its mode, unless its record or a limit rules that out.
func (l *lane) process(j *job) Result {
	for range maxWriteRounds {
		result := l.processOnce(j)
		if result.Outcome != Busy || j.attempt.verdict() != maybeSettled {
			return result
		}
		// The mode met a record that may be the fence of this very message.
		if result, decided := l.resultFromMark(j); decided {
			return result
		}
	}
	return Result{Outcome: Unavailable, Err: errContended}
}

func (l *lane) processOnce(j *job) (result Result) {
	claimedAhead := j.attempt.verdict() == mine
	if !j.attempt.mayRun() && !claimedAhead {
		return l.resultFromRecord(j)
	}
	if j.attempt.killsItsWorker() {
		return rejectCrashed(j)
	}
	if l.awaitsOnlyItsLetter(j) {
		return Result{Outcome: Rejected, Reason: ReasonExhausted, Err: errors.New(j.attempt.lastSeen.Error), Failures: j.attempt.failures()}
	}
	if j.route.mode.protocol == bulk {
		return l.processInBulk(j)
	}
	ad, refusal := l.admit(j)
	if ad == nil {
		l.giveBackClaim(j)
		return refusal
	}
	defer func() { ad.leave(result.Outcome) }()
	j.publish(Result{Outcome: Interrupted, Err: errCutOff})
	result = j.route.mode.run(l, j, ad)
	if result.Outcome == Processed {
		j.route.breaker.noteSuccess(ad.passage)
	}
	return result
}

// resultFromRecord gives the result of a job whose record leaves its handler
// nothing to do. If the record holds an unsent outbox, that is sent first.
func (l *lane) resultFromRecord(j *job) Result {
	if j.attempt.verdict() == unsent {
		j.publish(Result{Outcome: Interrupted, Err: unsentError{errCutOff}})
		if err := l.sendOutboxes(j); err != nil {
			return Result{Outcome: Unavailable, Err: err}
		}
	}
	switch {
	case j.attempt.wrote(StatusCompleted):
		return Result{Outcome: Processed}
	case j.attempt.verdict() == completed:
		return Result{Outcome: Duplicate}
	}
	return j.route.records.blockedResult(&j.attempt)
}

// sendOutboxes sends what the jobs' committed records hold. The jobs share a route.
func (l *lane) sendOutboxes(jobs ...*job) error {
	route := jobs[0].route
	attempts := attemptsOf(jobs)
	saveProgress := func(a *attempt, unsent []Outgoing) { route.records.saveUnsent(l.batch.wrapUpCtx, a, unsent) }
	err := route.records.sendOutboxes(l.ctx, route.outbox, attempts, saveProgress)
	if err == nil {
		err = route.records.markSent(l.batch.wrapUpCtx, attempts, l.batch.consumer.cfg.Concurrency)
	}
	if err != nil {
		return unsentError{err}
	}
	return nil
}

func attemptsOf(jobs []*job) []*attempt {
	attempts := make([]*attempt, len(jobs))
	for i, j := range jobs {
		attempts[i] = &j.attempt
	}
	return attempts
}

// settle does what remains for a job that is rejected or ignored.
func (l *lane) settle(j *job, result Result) Result {
	if result.Outcome == Rejected && !result.DeadLettered {
		result = l.deadLetter(j, result)
	}
	if j.keepsMark() && (result.DeadLettered || result.Outcome == Ignored) {
		return l.keepSettled(j, result)
	}
	if result.DeadLettered && j.route.records != nil {
		j.route.records.resetCounts(l.batch.wrapUpCtx, &j.attempt, result.Reason)
	}
	return result
}

func (b *batchRun) isStopping() bool {
	select {
	case <-b.stopping:
		return true
	default:
		return false
	}
}
