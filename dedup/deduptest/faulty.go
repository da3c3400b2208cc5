package deduptest

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sqsonce/sqsonce/dedup"
)

// Faulty puts a store under the faults of [Prove]. Outside Prove it changes nothing.
func Faulty[Tx any](store dedup.TxStore[Tx]) dedup.TxStore[Tx] { return faulty[Tx]{store} }

// A fault stands in for an invocation's nth store call, counting from 1.
type fault func(n int, name string, call func() error) error

// Faults travel in the context, since workers that suffer different ones share a store.
type faultKey struct{}

func withFault(ctx context.Context, f fault) context.Context {
	if f == nil {
		return ctx
	}
	var count atomic.Int64
	return context.WithValue(ctx, faultKey{}, func(name string, call func() error) error {
		return f(int(count.Add(1)), name, call)
	})
}

func intercept(ctx context.Context, name string, call func() error) error {
	if f, ok := ctx.Value(faultKey{}).(func(string, func() error) error); ok {
		return f(name, call)
	}
	return call()
}

type faulty[Tx any] struct{ store dedup.TxStore[Tx] }

// Unwrap lets dedup.New validate the real store.
func (f faulty[Tx]) Unwrap() dedup.Store { return f.store }

func (f faulty[Tx]) Get(ctx context.Context, ids []string) (records map[string]dedup.Record, err error) {
	err = intercept(ctx, fmt.Sprintf("read %d records", len(ids)), func() (err error) {
		records, err = f.store.Get(ctx, ids)
		return err
	})
	return records, err
}

func (f faulty[Tx]) Swap(ctx context.Context, w dedup.Write) error {
	return intercept(ctx, fmt.Sprintf("mark %s %s", w.Record.ID, w.Record.Status), func() error { return f.store.Swap(ctx, w) })
}

func (f faulty[Tx]) Commit(ctx context.Context, writes []dedup.Write, stage func(Tx) error) error {
	stageAndTell := func(tx Tx) error {
		err := stage(tx)
		if staged, ok := ctx.Value(stagedKey{}).(func(int)); ok && err == nil {
			staged(len(writes))
		}
		return err
	}
	return intercept(ctx, "commit "+describe(writes[0].Record.ID, len(writes)), func() error { return f.store.Commit(ctx, writes, stageAndTell) })
}

type stagedKey struct{}

// whenStaged has f called between each handler's return and its commit, with the
// number of messages in the transaction.
func whenStaged(ctx context.Context, f func(messages int)) context.Context {
	return context.WithValue(ctx, stagedKey{}, f)
}

func describe(first string, n int) string {
	if n == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, n-1)
}

// A faultySender checks with the real sender, and sends to the run's.
type faultySender struct {
	dedup.Sender
	to *Outbox
}

func (f faultySender) Prepare(ctx context.Context, cause dedup.Delivery, o *dedup.Outgoing) {
	type preparer interface {
		Prepare(context.Context, dedup.Delivery, *dedup.Outgoing)
	}
	if p, ok := f.Sender.(preparer); ok {
		p.Prepare(ctx, cause, o)
	}
}

func (f faultySender) Send(ctx context.Context, messages ...dedup.Outgoing) error {
	return intercept(ctx, "send the outbox", func() error { return f.to.Send(ctx, messages...) })
}
