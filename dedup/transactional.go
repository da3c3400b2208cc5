package dedup

import (
	"context"
)

// Transactional is the mode for an effect that is a write to the database that
// holds the records. The handler's writes commit with the record or not at all,
// so the effect happens exactly once, through any crash.
//
// The handler may run several times for one message, and for a duplicate. It
// must have no effect but through tx and [Message.Emit].
//
// If it reads something and then writes, the write must be conditional on what it
// read. When that condition fails with [ErrContention], the handler is run again,
// and no failure is counted.
func Transactional[T, Tx any](store TxStore[Tx], handler func(ctx context.Context, tx Tx, m Message[T]) error) Mode {
	groupOfOne := func(ctx context.Context, tx Tx, ms []Message[T]) error { return handler(ctx, tx, ms[0]) }
	return newTransactionalMode(transactional, store, handler != nil, groupOfOne)
}

// Grouped is [Transactional] with group commit: the handler gets consecutive
// messages of one lane, and may fold them, such as ten entries into one update
// of a balance. The fold must equal taking them one by one.
//
// If the handler fails or its writes are refused, the group is halved and tried
// again, in order, until the message at fault stands alone. On an unordered
// queue, only [Config.Lane] brings messages together.
func Grouped[T, Tx any](store TxStore[Tx], handler func(ctx context.Context, tx Tx, ms []Message[T]) error) Mode {
	return newTransactionalMode(grouped, store, handler != nil, handler)
}

// A transaction runs the handler on a group, and commits what it staged together
// with the group's writes. Its error is that of [TxStore.Commit].
type transaction func(ctx context.Context, w *watch, group []*job, writes []Write) error

func newTransactionalMode[T, Tx any](p protocol, store TxStore[Tx], hasHandler bool, handler func(context.Context, Tx, []Message[T]) error) Mode {
	transact := func(ctx context.Context, w *watch, group []*job, writes []Write) error {
		call, limit := limitCall(ctx, group[0].route.records.callTimeout)
		return limit.end(store.Commit(call, writes, func(tx Tx) error {
			limit.pause()
			defer limit.resume()
			end := w.runHandler(ctx, func(ctx context.Context) error { return stage(ctx, tx, group, writes, handler) })
			if w.wasAbandoned() {
				return errAbandoned // the lane has gone on, so this must not commit
			}
			return end.err
		}))
	}
	run := func(l *lane, j *job, ad *admission) Result { return runTransactional(l, j, ad, transact) }
	return newMode[T](p, store, hasHandler, run)
}

// stage runs the handler, and puts what it emitted for each job in that job's write.
func stage[T, Tx any](ctx context.Context, tx Tx, group []*job, writes []Write, handler func(context.Context, Tx, []Message[T]) error) error {
	messages := make([]Message[T], len(group))
	outboxes := make([]outbox, len(group))
	for i, j := range group {
		m, err := messageFor[T](j, writes[i].Record.Doubt)
		if err != nil {
			return err
		}
		outboxes[i] = newOutbox(ctx, j)
		m.outbox = &outboxes[i]
		messages[i] = m
	}
	if err := handler(ctx, tx, messages); err != nil {
		return err
	}
	if s := scopeOf(ctx); s.callerID != "" {
		writes[0].Record.Steps = s.steps.addTo(writes[0].Record.Steps)
	}
	for i := range outboxes {
		if err := outboxes[i].storeIn(&writes[i].Record); err != nil {
			return err
		}
	}
	return nil
}
