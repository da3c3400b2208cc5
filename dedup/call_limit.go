package dedup

import (
	"context"
	"fmt"
	"time"
)

// A callLimit ends a call to the store or the outbox's queue that gets no answer.
// See [Config.StoreTimeout].
type callLimit struct {
	timeout time.Duration
	timer   *time.Timer // nil if the context ends sooner anyway
	ctx     context.Context
	cancel  context.CancelCauseFunc
}

var errNoAnswer = fmt.Errorf("no answer within Config.StoreTimeout: %w", context.DeadlineExceeded)

// limitCall starts the limit. The caller must pass its error through end.
func limitCall(ctx context.Context, timeout time.Duration) (context.Context, callLimit) {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= timeout {
		return ctx, callLimit{}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(errNoAnswer) })
	return ctx, callLimit{timeout: timeout, timer: timer, ctx: ctx, cancel: cancel}
}

// pause stops the clock while the user's handler runs within the call, and resume
// starts it afresh.
func (l callLimit) pause() {
	if l.timer != nil {
		l.timer.Stop()
	}
}

func (l callLimit) resume() {
	if l.timer != nil {
		l.timer.Reset(l.timeout)
	}
}

// end stops the limit. If the call failed because of it, the error then says so.
func (l callLimit) end(err error) error {
	if l.timer == nil {
		return err
	}
	l.timer.Stop()
	reached := context.Cause(l.ctx) == errNoAnswer //nolint:errorlint // it is this package's own cause
	l.cancel(nil)
	if err != nil && reached {
		// What the store made of the cancellation must not pass for a refusal.
		return fmt.Errorf("%w: %v", errNoAnswer, err) //nolint:errorlint // as above
	}
	return err
}
