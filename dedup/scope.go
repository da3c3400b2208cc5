package dedup

import (
	"context"
	"time"
)

// A scope is what a handler's context tells the steps that the handler runs. It
// travels in the context because that is all that a handler passes to [Do].
type scope struct {
	// deadline is the worker's, or zero if it has none. The context's own deadline
	// is earlier, so a lease cannot be based on that.
	deadline time.Time
}

type scopeKey struct{}

// handlerContext returns the context for one message, or for one group of them.
func (l *lane) handlerContext() context.Context {
	return context.WithValue(l.batch.workCtx, scopeKey{}, &scope{deadline: l.batch.timetable.deadline})
}

// scopeOf returns the scope of a handler's context, or an empty one for any other.
func scopeOf(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s
	}
	return new(scope)
}
