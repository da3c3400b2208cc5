// Package rabbitqueue feeds a [dedup.Consumer] from a RabbitMQ queue, and sends
// messages with a [Sender].
//
// dedup.MessageID() keys on the message-id property, which the producer sets,
// and which survives redelivery and dead-lettering. dedup.Attribute keys on a header.
//
// A message that must be retried is held, unacknowledged, until its next try. This
// needs no extra queues, and keeps the message in order. Other messages are taken in
// its place, up to [Config.MaxWaiting].
package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/backoff"
)

var redial = backoff.Policy{Base: 500 * time.Millisecond, Max: 5 * time.Second}

// A worker is what the sessions of one call of Consume share.
type worker struct {
	consumer    *dedup.Consumer
	cfg         Config
	work        context.Context     // for handlers, which a lost connection need not cut short
	slots       *semaphore.Weighted // one for each running message, or with Group, each running group
	deadLetters *publisher
}

// Consume runs the consumer until ctx ends. It then lets running batches
// finish, gives the other messages back, and returns nil.
//
// It returns an error only at the start, for a wrong setting, a broker that it
// cannot reach or a missing queue. After that it reconnects for as long as it takes.
//
// With [Config.Group], it keeps its messages until its handlers have returned, both when
// it stops and before it redials, so that a standby consumer cannot overtake them.
//
// Dead letters go through the default exchange, on a connection of their own, with their
// note as a header if it fits. They lose their expiration, user id, CC, delivery count,
// exchange and routing key. During a broker alarm, a rejected message waits as a retry
// does, and may be dead-lettered twice.
//
// A classic queue does not count deliveries, so there a repeatable consumer's count of
// attempts starts again after a reconnection.
func Consume(ctx context.Context, consumer *dedup.Consumer, cfg Config) error {
	cfg, err := cfg.withDefaults()
	if consumer == nil {
		err = errors.Join(err, errors.New("the consumer is nil"))
	}
	if err != nil {
		return fmt.Errorf("rabbitqueue: %w", err)
	}

	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if backoff.Sleep(work, cfg.Drain) {
			cfg.Logger.WarnContext(ctx, "Config.Drain has run out; cancelling what still runs", "queue", cfg.Queue)
		}
		cancel()
	})()
	w := &worker{
		consumer: consumer, cfg: cfg, work: work,
		slots: semaphore.NewWeighted(int64(cfg.Prefetch)), deadLetters: newPublisher(cfg.broker()),
	}
	defer w.deadLetters.close()

	s, err := w.connect(ctx)
	if err != nil && ctx.Err() == nil {
		cfg.Health.NoteError(err)
		return fmt.Errorf("rabbitqueue: %w", err)
	}
	var finishing sync.WaitGroup
	defer finishing.Wait()
	for s != nil {
		began := time.Now()
		cfg.Health.SetConnected(true)
		err := s.receive(ctx)
		cfg.Health.SetConnected(false)
		w.reportLoss(ctx, err)
		finishing.Go(s.finish)
		if cfg.Group != nil {
			finishing.Wait() // or the next session could overtake this one's handlers
		}
		backoff.Sleep(ctx, redial.Base-time.Since(began)) // in case every session fails at once
		s = w.reconnect(ctx)
	}
	return nil
}

// reconnect returns nil only if ctx has ended.
func (w *worker) reconnect(ctx context.Context) *session {
	for try := 1; ctx.Err() == nil; try++ {
		s, err := w.connect(ctx)
		if err == nil {
			w.cfg.Logger.InfoContext(ctx, "reconnected", "queue", w.cfg.Queue)
			return s
		}
		w.reportLoss(ctx, err)
		redial.Wait(ctx, try, w.cfg.Queue)
	}
	return nil
}

func (w *worker) reportLoss(ctx context.Context, err error) {
	if ctx.Err() == nil {
		w.cfg.Health.NoteError(err)
		w.cfg.Logger.WarnContext(ctx, "reconnecting", "queue", w.cfg.Queue, "error", err)
	}
}
