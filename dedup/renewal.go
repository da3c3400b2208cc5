package dedup

import (
	"context"
	"errors"
	"time"

	"github.com/sqsonce/sqsonce/internal/backoff"
)

var errLapsed = errors.New("the lease ran out")

// keep renews the lease until stop is called, unless it lasts to a deadline. The
// context that it returns is cancelled if the lease is lost. To keep several
// leases for one handler, pass that context to the next lease's keep.
//
// Renewal also stops at Config.Timeout, so that a handler which never returns does
// not hold its key for ever.
//
// The caller must not touch the attempt until stop has returned.
func (l lease) keep(ctx context.Context) (whileHeld context.Context, stop func()) {
	if !l.deadline.IsZero() {
		return ctx, func() {}
	}
	whileHeld, cancelHandler := context.WithCancelCause(ctx)

	// A handler that ignores its context keeps its claim, so renewal outlives ctx.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	firstRenewal := time.AfterFunc(l.timeLeft()/3, func() {
		defer close(stopped)
		cancelHandler(l.renew(renewing))
	})
	return whileHeld, func() {
		stopRenewing()
		if !firstRenewal.Stop() {
			<-stopped
		}
		cancelHandler(nil)
	}
}

// renew extends the lease until ctx ends, or returns why it could not.
func (l lease) renew(ctx context.Context) error {
	length := l.records.leaseLength
	for l.timeLeft() > 0 {
		select {
		case <-l.timedOut:
			return nil
		default:
		}
		claim := l.nextClaim()
		call, cancel := context.WithTimeout(ctx, min(l.timeLeft(), length/3))
		err := l.records.swap(call, l.attempt, claim)
		cancel()
		if !l.held() {
			return errTakenOver
		}
		wait := l.timeLeft() / 3
		if err != nil || wait < length/20 {
			wait = min(length/20, l.timeLeft())
		}
		if !backoff.Sleep(ctx, wait) {
			return nil
		}
	}
	return errLapsed
}
