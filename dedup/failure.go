package dedup

import (
	"context"
	"errors"
	"fmt"
)

// A handlerEnd says how one run of a handler or a step ended.
type handlerEnd struct {
	err       error // what it returned, or its panic
	cancelled error // why its context had ended by then, if it had
}

func runHandler(ctx context.Context, f func(context.Context) error) handlerEnd {
	err := catchPanic(func() error { return f(ctx) })
	return handlerEnd{err: err, cancelled: context.Cause(ctx)}
}

// leavesDoubt reports whether a handler that failed may have had its effect.
func (e handlerEnd) leavesDoubt() bool { return e.cancelled != nil || isUncertain(e.err) }

// failureRules say when to give up on a message.
type failureRules struct {
	maxAttempts int
	holdOnDoubt bool
}

// judge turns a handler's error into a result. failures is the count before this run.
func (rules failureRules) judge(end handlerEnd, failures int) Result {
	err := end.err
	step, fromStep := errors.AsType[*stepError](err)
	switch {
	case end.cancelled != nil:
		if !errors.Is(err, end.cancelled) {
			err = fmt.Errorf("%w: %w", end.cancelled, err)
		}
		return Result{Outcome: Interrupted, Err: err, Failures: failures}
	case isIgnore(err):
		return Result{Outcome: Ignored}
	case wraps[permanentError](err), errors.Is(err, ErrTooLarge):
		result := Result{Outcome: Rejected, Reason: ReasonPermanent, Err: err, Failures: failures}
		if fromStep {
			result.StepID = step.result.StepID
		}
		return result
	case fromStep:
		result := step.result
		result.Err = err
		result.Failures = failures
		return result
	case failures+1 >= rules.maxAttempts:
		return Result{Outcome: Rejected, Reason: ReasonExhausted, Err: err, Failures: failures + 1}
	}
	return Result{Outcome: Failed, Err: err, Failures: failures + 1}
}
