package dedup

import (
	"errors"
	"fmt"
)

// A handlerEnd says how one run of a handler or a step ended.
type handlerEnd struct {
	err       error // what it returned, or its panic
	cancelled error // why its context had ended by then, if it had

	// overran means that it was cancelled for taking too long, which is its own
	// failure. Any other cancellation is not.
	overran bool
}

// leavesDoubt reports whether a handler that failed may have had its effect.
func (e handlerEnd) leavesDoubt() bool {
	switch {
	case e.cancelled != nil:
		return true
	case wraps[deferralError](e.err):
		return wraps[uncertainError](e.err)
	}
	return isUncertain(e.err)
}

// failureRules say when to give up on a message.
type failureRules struct {
	maxAttempts int
	holdOnDoubt bool
}

// judge turns a handler's error into a result. failures is the count before this run.
func (rules failureRules) judge(end handlerEnd, failures int) Result {
	result := meaningOf(end)
	if result.Outcome == Ignored {
		return result
	}
	result.Failures = failures
	if result.Outcome == Failed {
		result.Failures++
		if result.Failures >= rules.maxAttempts {
			result.Outcome = Rejected
			result.Reason = ReasonExhausted
		}
	}
	return result
}

// meaningOf returns what a handler's end means, however often it has failed before.
func meaningOf(end handlerEnd) Result {
	err := end.err
	if end.cancelled != nil && !errors.Is(err, end.cancelled) {
		err = fmt.Errorf("%w: %w", end.cancelled, err)
	}
	result := meaningOfError(err)
	if result.Outcome != Ignored {
		result.Err = err
	}
	if step, ok := errors.AsType[*stepError](err); ok {
		result.StepID = step.result.StepID
	}
	switch {
	case end.cancelled == nil:
		return result
	case !end.overran:
		return Result{Outcome: Interrupted, Err: err}
	case result.Outcome == Deferred, result.Outcome == Unavailable:
		return result // the time went on an outage
	}
	// Whatever else it says may only be its way of reporting the cancellation.
	return Result{Outcome: Failed, Err: fmt.Errorf("%w: %w", errOverran, err)}
}

func meaningOfError(err error) Result {
	deferral, isDeferral := errors.AsType[deferralError](err)
	step, fromStep := errors.AsType[*stepError](err)
	switch {
	case isDeferral:
		return Result{Outcome: Deferred, RetryAfter: deferral.wait}
	case isIgnore(err):
		return Result{Outcome: Ignored}
	case wraps[permanentError](err), errors.Is(err, ErrTooLarge), errors.Is(err, ErrNoResult):
		return Result{Outcome: Rejected, Reason: ReasonPermanent}
	case fromStep:
		return step.result
	case errors.Is(err, ErrBusy), errors.Is(err, ErrContention):
		return Result{Outcome: Busy}
	case errors.Is(err, ErrConflict):
		return Result{Outcome: Rejected, Reason: ReasonConflict}
	case errors.Is(err, ErrHeld):
		return Result{Outcome: Rejected, Reason: ReasonHeld}
	}
	return Result{Outcome: Failed}
}
