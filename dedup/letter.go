package dedup

import (
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/internal/deadletter"
)

// deadLetter sends a rejected message to the dead-letter queue. The result is
// acknowledged only if the send is confirmed.
func (l *lane) deadLetter(j *job, result Result) Result {
	ctx := l.batch.wrapUpCtx
	j.publish(result)
	if l.batch.sendDeadLetter == nil || ctx.Err() != nil {
		return result
	}
	reported := j.identify(result)
	if j.letter != nil {
		reported.Err = fmt.Errorf("%s: %w", deadletter.SeveralEvents, result.Err)
	}
	err := j.letter.Do(ctx, func() error { return l.batch.sendDeadLetter(ctx, j.index, reported) })
	if err != nil {
		result.Err = errors.Join(result.Err, fmt.Errorf("dead-lettering: %w", err))
		return result
	}
	result.DeadLettered = true
	if !l.ackNeedsMark(j) {
		j.publish(result)
	}
	return result
}

// awaitsOnlyItsLetter reports whether an earlier delivery of the job ran out of time on its
// last attempt. That may have left no time for its dead letter, and so would another run.
func (l *lane) awaitsOnlyItsLetter(j *job) bool {
	exhausted := j.attempt.failures() >= j.route.rules.maxAttempts
	return exhausted && l.batch.sendDeadLetter != nil && j.delivery.Receives > 1 &&
		j.attempt.lastSeen.Error == j.attempt.lastOverrunText()
}

// lastOverrunText is a record's error after such an attempt. It names the message, as
// another copy of it deserves a run of its own.
func (a *attempt) lastOverrunText() string {
	return fmt.Sprintf("%v on its last attempt (delivery %.12s)", errOverran, token(a.messageID))
}
