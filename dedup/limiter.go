package dedup

import (
	"cmp"
	"context"
	"math"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// A limiter applies [Config.MaxHandlers] and [Config.Rate] to all of a consumer's
// batches. It can also give one handler the consumer to itself. A nil limiter has no limits.
type limiter struct {
	slots     *semaphore.Weighted
	allSlots  int64
	hasLimits bool
	rate      *rate.Limiter // nil if there is no limit
}

func newLimiter(cfg Config) *limiter {
	l := &limiter{allSlots: int64(cmp.Or(max(cfg.MaxHandlers, 0), math.MaxInt32))}
	l.hasLimits = cfg.MaxHandlers > 0 || cfg.Rate > 0
	l.slots = semaphore.NewWeighted(l.allSlots)
	if cfg.Rate > 0 {
		l.rate = rate.NewLimiter(rate.Limit(cfg.Rate), 1)
	}
	return l
}

// acquire takes n slots, and reports whether it got them by giveUpAt. If that is
// zero, it waits for as long as ctx lasts.
func (l *limiter) acquire(ctx context.Context, n int64, giveUpAt time.Time) bool {
	if l == nil || l.slots.TryAcquire(n) {
		return true
	}
	ctx, cancel := contextUntil(ctx, giveUpAt)
	defer cancel()
	return l.slots.Acquire(ctx, n) == nil
}

func (l *limiter) release(n int64) {
	if l != nil {
		l.slots.Release(n)
	}
}

// waitForRate reports whether the rate allowed one more start by giveUpAt. It
// returns at once if it can tell that it will not.
func (l *limiter) waitForRate(ctx context.Context, giveUpAt time.Time) bool {
	if l == nil || l.rate == nil {
		return true
	}
	ctx, cancel := contextUntil(ctx, giveUpAt)
	defer cancel()
	return l.rate.Wait(ctx) == nil
}

func contextUntil(ctx context.Context, end time.Time) (context.Context, context.CancelFunc) {
	if end.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, end)
}
