package dedup

import (
	"context"
	"time"
)

// A timetable divides up the margin before the caller's deadline. With the default
// margin, no work starts in the last 500 ms, handlers are cancelled with 300 ms
// left, and Process returns with 150 ms left.
type timetable struct {
	deadline  time.Time // the caller's; if it is zero, so are lastStart and cancelAt
	lastStart time.Time
	cancelAt  time.Time
	grace     time.Duration // how long Process waits for cancelled work to end
}

func newTimetable(ctx context.Context, margin time.Duration) timetable {
	t := timetable{grace: margin * 3 / 10}
	if deadline, ok := ctx.Deadline(); ok {
		t.deadline = deadline
		t.lastStart = deadline.Add(-margin)
		t.cancelAt = t.lastStart.Add(margin * 2 / 5)
	}
	return t
}

func (t timetable) workContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if t.deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, t.cancelAt)
}

func (t timetable) canStart() bool {
	return t.deadline.IsZero() || time.Now().Before(t.lastStart)
}
