package rabbitqueue

import (
	"context"
	"errors"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/backoff"
)

const (
	// linger is how long a batch waits for messages that are already on their way.
	linger = time.Millisecond

	// settle is time for the last acknowledgements to land. Nothing confirms them,
	// and a quorum queue drops those still on their way when the channel closes.
	settle = 500 * time.Millisecond
)

// A session is the life of one connection. When it ends, the broker takes back
// whatever was not acknowledged.
type session struct {
	consumer   *dedup.Consumer
	cfg        Config
	conn       *amqp.Connection
	deliveries <-chan amqp.Delivery
	closed     <-chan *amqp.Error

	open    context.Context // ends when nothing more should start
	work    context.Context // for handlers, which a lost connection need not cut short
	running sync.WaitGroup

	mu    sync.Mutex
	lanes map[string][]*message // those waiting, for each group that is running
}

// run consumes messages until the session ends. It returns only after all its handlers
// have returned, so the next session cannot overtake them. Unless ctx has ended, the
// error says why the session ended.
func (s *session) run(ctx, work context.Context) error {
	var end context.CancelFunc
	s.open, end = context.WithCancel(ctx)
	s.work = work
	for batch := s.gather(); batch != nil; batch = s.gather() {
		if s.cfg.Group == nil {
			s.running.Go(func() { s.runUnordered(batch) })
		} else {
			s.enqueue(batch)
		}
	}
	end()
	// The subscription is kept until the handlers return. Otherwise a standby consumer
	// could take over and overtake them.
	s.running.Wait()
	if !s.conn.IsClosed() {
		backoff.Sleep(work, settle)
	}
	s.close()
	select {
	case err := <-s.closed:
		if err != nil {
			return err
		}
	default:
	}
	return errors.New("the broker cancelled the subscription")
}

func (s *session) close() {
	_ = s.conn.CloseDeadline(time.Now().Add(closeTimeout)) // it may be gone already
}

// gather returns the next messages, or nil when the session is over.
func (s *session) gather() (batch []*message) {
	var enough <-chan time.Time
	for {
		select {
		case d, ok := <-s.deliveries:
			if !ok {
				return nil
			}
			batch = append(batch, newMessage(d, s.cfg.Group))
			if enough == nil {
				enough = time.After(linger)
			}
		case <-enough:
			return batch
		case <-s.open.Done():
			return nil
		}
	}
}

// runUnordered processes a batch, and then retries each unacknowledged message on its
// own.
func (s *session) runUnordered(batch []*message) {
	for _, m := range s.process(batch) {
		s.running.Go(func() {
			for s.wait(m) && len(s.process([]*message{m})) > 0 {
				continue
			}
		})
	}
}

func (s *session) enqueue(batch []*message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range batch {
		waiting, running := s.lanes[m.Group]
		s.lanes[m.Group] = append(waiting, m)
		if !running {
			s.running.Go(func() { s.runLane(m.Group) })
		}
	}
}

func (s *session) runLane(group string) {
	for batch := s.take(group); len(batch) > 0 && s.open.Err() == nil; {
		batch = s.process(batch)
		if len(batch) == 0 {
			batch = s.take(group)
		} else {
			s.wait(batch[0])
		}
	}
}

// take removes and returns the messages waiting in a group's lane. If there are none,
// it ends the lane.
func (s *session) take(group string) []*message {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.lanes[group]
	s.lanes[group] = nil
	if len(waiting) == 0 {
		delete(s.lanes, group)
	}
	return waiting
}

// process runs a batch, acknowledges what it may, and returns the rest.
func (s *session) process(messages []*message) (left []*message) {
	batch := dedup.Batch{Ordered: s.cfg.Group != nil, DeadLetter: func(ctx context.Context, i int, r dedup.Result) error {
		return s.deadLetter(ctx, messages[i].raw, r)
	}}
	for _, m := range messages {
		batch.Deliveries = append(batch.Deliveries, m.Delivery)
	}
	for i, r := range s.consumer.Process(s.work, batch) {
		m := messages[i]
		if r.Ack() {
			_ = m.raw.Ack(false) // it fails only with the channel, and the message comes back as a duplicate
			continue
		}
		left = append(left, m)
		if r.Outcome != dedup.Unstarted {
			m.tries++
			m.Receives++
			m.minWait = s.minWait(r)
		}
	}
	return left
}

// minWait returns the least time before a retry. A deferral is obeyed in full, but a
// lease may be given up early.
func (s *session) minWait(r dedup.Result) time.Duration {
	if r.Outcome == dedup.Deferred {
		return r.RetryAfter
	}
	return min(r.RetryAfter, s.cfg.MaxRetryDelay)
}

// wait sleeps until the message's next try, and reports whether there will be one.
func (s *session) wait(m *message) bool {
	delay := backoff.Policy{Base: s.cfg.RetryDelay, Max: s.cfg.MaxRetryDelay}.Delay(m.tries, m.ID)
	return backoff.Sleep(s.open, max(delay, m.minWait))
}
