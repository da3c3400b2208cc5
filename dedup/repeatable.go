package dedup

import "context"

// Repeatable is the mode for an effect that is idempotent by nature, such as an
// upsert under a version guard. It keeps no records, so it costs nothing, and
// the handler runs again on every redelivery. Its only count of failures is
// the queue's count of receives.
func Repeatable[T any](handler func(context.Context, Message[T]) error) Mode {
	return newMode[T](repeatable, nil, handler != nil, func(l *lane, j *job) Result {
		end := runHandler(l.handlerContext(j), func(ctx context.Context) error {
			return callHandler(ctx, j, false, handler)
		})
		if end.err == nil {
			return Result{Outcome: Processed}
		}
		return j.route.rules.judge(end, max(j.delivery.Receives-1, 0))
	})
}
