// Package rabbitqueue feeds a [dedup.Consumer] from a RabbitMQ queue.
//
// dedup.MessageID() keys on the message-id property, which the producer sets,
// and which survives redelivery and dead-lettering. dedup.Attribute keys on a header.
//
// A message that must be retried is held, unacknowledged, until its next try. This
// needs no extra queues, and keeps the message in order. During an outage the held
// messages reach the prefetch limit, so the broker stops sending more.
package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/backoff"
)

// Consume runs the consumer until ctx ends. It then lets running batches
// finish, gives the other messages back, and returns nil.
//
// It returns an error only at the start, for a wrong setting, a broker that it
// cannot reach or a missing queue. After that it reconnects for as long as it takes.
func Consume(ctx context.Context, consumer *dedup.Consumer, cfg Config) error {
	cfg, err := cfg.withDefaults()
	if consumer == nil {
		err = errors.Join(err, errors.New("the consumer is nil"))
	}
	if err != nil {
		return fmt.Errorf("rabbitqueue: %w", err)
	}
	s, err := connect(ctx, consumer, cfg)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("rabbitqueue: %w", err)
	}

	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		backoff.Sleep(work, cfg.Drain)
		cancel()
	})()

	for try := 1; ; try++ {
		if err == nil {
			try = 1
			err = s.run(ctx, work)
		}
		if ctx.Err() != nil {
			return nil
		}
		cfg.Logger.WarnContext(ctx, "reconnecting", "queue", cfg.Queue, "error", err)
		if !(backoff.Policy{Base: 500 * time.Millisecond, Max: 5 * time.Second}).Wait(ctx, try, cfg.Queue) {
			return nil
		}
		s, err = connect(ctx, consumer, cfg)
	}
}

// connect opens a session. It returns as soon as ctx ends, although the client's own
// calls cannot be cancelled.
func connect(ctx context.Context, consumer *dedup.Consumer, cfg Config) (*session, error) {
	var s *session
	done := make(chan error)
	go func() {
		var err error
		s, err = subscribe(consumer, cfg)
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				s.close()
			}
		}
	}()
	select {
	case err := <-done:
		return s, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func subscribe(consumer *dedup.Consumer, cfg Config) (_ *session, err error) {
	s := &session{consumer: consumer, cfg: cfg, lanes: map[string][]*message{}}
	cfg.AMQP.Properties = maps.Clone(cfg.AMQP.Properties) // the client writes to it
	s.conn, err = amqp.DialConfig(cfg.URL, cfg.AMQP)
	if err != nil {
		return nil, fmt.Errorf("connecting to Config.URL: %w", err)
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	ch, err := s.conn.Channel()
	if err != nil {
		return nil, err
	}
	s.closed = ch.NotifyClose(make(chan *amqp.Error, 1))
	if _, err := ch.QueueDeclarePassive(cfg.DeadLetterQueue, true, false, false, false, nil); err != nil {
		return nil, fmt.Errorf("Config.DeadLetterQueue: %w", err)
	}
	if err := ch.Qos(cfg.Prefetch, 0, false); err != nil {
		return nil, fmt.Errorf("Config.Prefetch: %w", err)
	}
	s.deliveries, err = ch.Consume(cfg.Queue, "", false, false, false, false, nil)
	if err != nil {
		return nil, fmt.Errorf("Config.Queue: %w", err)
	}
	return s, nil
}
