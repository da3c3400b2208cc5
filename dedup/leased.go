package dedup

import (
	"context"
	"errors"
	"fmt"
)

var errUnrecorded = errors.New("the effect happened, but was not recorded")

// Leased is the mode for an effect outside the store, such as an HTTP call. No
// attempt is admitted during another's lease or after a recorded success.
//
// An attempt that died or outlived its lease is repeated, with [Message.Doubt]
// set. To make that harmless, pass [Message.IdempotencyKey] downstream; where
// you cannot, set [Config.HoldOnDoubt].
func Leased[T any](store Store, handler func(context.Context, Message[T]) error) Mode {
	run := func(l *lane, j *job) Result { return runLeased(l, j, handler) }
	return newMode[T](leased, store, handler != nil, run)
}

// runLeased claims the job's key, runs the handler, and completes the record.
func runLeased[T any](l *lane, j *job, handler func(context.Context, Message[T]) error) Result {
	ctx := l.handlerContext(j)
	lease := lease{records: j.route.records, attempt: &j.attempt, deadline: l.batch.timetable.deadline}
	claimed, err := lease.claim(ctx)
	if err != nil {
		return Result{Outcome: Unavailable, Err: err}
	}
	if !claimed {
		return l.resultFromRecord(j)
	}

	result := runClaimed(ctx, lease, j.route.rules, func(ctx context.Context, doubt bool) error {
		return callHandler(ctx, j, doubt, handler)
	})
	if result.Outcome != Processed {
		return result
	}

	// From here the message is acknowledged, even if the write fails or is still
	// under way at the deadline, since a retry would repeat the effect.
	j.publish(Result{Outcome: Processed, Unrecorded: true, Err: errUnrecorded})
	if err := lease.complete(ctx); err != nil {
		return Result{Outcome: Processed, Unrecorded: true, Err: fmt.Errorf("%w: %w", errUnrecorded, err)}
	}
	return result
}

// runClaimed runs a handler or a step under a lease that has just been claimed. If
// the outcome is Processed, the caller must complete the record. After any other
// outcome, the key has been released.
func runClaimed(ctx context.Context, lease lease, rules failureRules, f func(ctx context.Context, doubt bool) error) Result {
	claim := *lease.attempt.lastSeen
	if claim.Doubt && rules.holdOnDoubt {
		return releaseWith(ctx, lease, rejection(ReasonHeld, ErrHeld), claim.Doubt)
	}
	if ctx.Err() != nil || lease.timeLeft() <= 0 {
		return releaseWith(ctx, lease, Result{Outcome: Unstarted}, claim.Doubt)
	}

	end := runWhileHeld(ctx, lease, func(ctx context.Context) error { return f(ctx, claim.Doubt) })
	if end.err == nil {
		return Result{Outcome: Processed}
	}
	return releaseWith(ctx, lease, rules.judge(end, claim.Failures), claim.Doubt || end.leavesDoubt())
}

func runWhileHeld(ctx context.Context, lease lease, f func(context.Context) error) handlerEnd {
	ctx, stopRenewing := lease.keep(ctx)
	defer stopRenewing()
	return runHandler(ctx, f)
}

// releaseWith releases the key, and returns the result that the message then has.
func releaseWith(ctx context.Context, lease lease, result Result, doubt bool) Result {
	err := lease.release(ctx, result, doubt)
	if errors.Is(err, errTakenOver) && result.Outcome == Rejected {
		// The key's fate is now another attempt's to decide.
		return Result{Outcome: Interrupted, Err: errors.Join(err, result.Err)}
	}
	if err != nil {
		result.Err = errors.Join(result.Err, fmt.Errorf("releasing the key: %w", err))
	}
	return result
}
