package dedup

import (
	"context"
	"errors"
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
type transaction func(ctx context.Context, group []*job, writes []Write) error

func newTransactionalMode[T, Tx any](p protocol, store TxStore[Tx], hasHandler bool, handler func(context.Context, Tx, []Message[T]) error) Mode {
	transact := func(ctx context.Context, group []*job, writes []Write) error {
		return store.Commit(ctx, writes, func(tx Tx) error {
			return catchPanic(func() error { return stage(ctx, tx, group, writes, handler) })
		})
	}
	return newMode[T](p, store, hasHandler, func(l *lane, j *job) Result { return runTransactional(l, j, transact) })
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
		outboxes[i] = outbox{sender: j.route.outbox, recordID: j.attempt.recordID, owner: j.attempt.owner}
		m.outbox = &outboxes[i]
		messages[i] = m
	}
	if err := handler(ctx, tx, messages); err != nil {
		return err
	}
	for i, j := range group {
		writes[i].Record.Steps = j.attempt.steps.addTo(writes[i].Record.Steps)
		if err := outboxes[i].storeIn(&writes[i].Record); err != nil {
			return err
		}
	}
	return nil
}

// runTransactional commits the lane's next job, the head, along with as many of
// its followers as will go. It returns the head's result alone. A follower that
// committed now knows its record, and takes its result from that in its turn.
func runTransactional(l *lane, head *job, transact transaction) Result {
	ctx := l.handlerContext(head)
	round := 1 // counts the tries that met other writers; halving a group is not one

	// The loop ends when a record blocks the head. After a commit, its own does.
	for head.attempt.mayRun() {
		group := l.nextGroup(head)
		err := head.route.records.commit(attemptsOf(group), func(writes []Write) error { return transact(ctx, group, writes) })
		// A handler that lost a race is run again, and has not failed.
		lostRace := errors.Is(err, ErrContention)
		refused := !lostRace && (errors.Is(err, ErrRefused) || errors.Is(err, ErrTooLarge))
		switch {
		case err == nil:
			l.groupSize = min(2*l.groupSize, head.route.maxGroup)
			l.sendGroupOutboxes(group)
		case !head.attempt.mayRun():
			// The head's record was in the way. That decides it, whatever else went wrong.
		case ctx.Err() != nil:
			return Result{Outcome: Interrupted, Err: err}
		case refused && len(group) > 1:
			// Any of them may be at fault. Halving finds out which, and keeps their order.
			l.groupSize = len(group) / 2
		case refused:
			return failAlone(ctx, l, head, err)
		case round < maxWriteRounds && wraps[*MismatchError](err):
			round++ // the attempts now know the records that were in the way
		case round < maxWriteRounds && lostRace:
			if !pauseBeforeRetry(ctx, round, &head.attempt) {
				return l.stopAfterCommitError(err)
			}
			round++
		default:
			return l.stopAfterCommitError(err)
		}
	}
	return l.resultFromRecord(head)
}

// stopAfterCommitError stops the lane, because the commit may yet land, and must
// not land behind a later one.
func (l *lane) stopAfterCommitError(err error) Result {
	l.stopped = true
	return Result{Outcome: Unavailable, Err: err}
}

// failAlone decides a job whose transaction was refused with no other job in it.
//
// It reads the record before it counts a failure, because the job may be a duplicate
// whose handler objects to what the first delivery did, such as taking the last stock.
func failAlone(ctx context.Context, l *lane, j *job, refusal error) Result {
	records := j.route.records
	if err := records.read(ctx, &j.attempt); err != nil {
		return Result{Outcome: Unavailable, Err: errors.Join(err, refusal)}
	}
	// The failure is counted once, here, however often the write below is repeated.
	result := j.route.rules.judge(handlerEnd{err: refusal}, j.attempt.failures())
	if result.Outcome != Ignored {
		if err := records.recordFailure(ctx, &j.attempt, result); err != nil {
			return Result{Outcome: Unavailable, Err: errors.Join(err, refusal)}
		}
	}
	if !j.attempt.mayRun() {
		return l.resultFromRecord(j)
	}
	return result
}
