package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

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
	*worker
	conn       *connection
	channel    *amqp.Channel
	closed     <-chan *amqp.Error
	deliveries <-chan amqp.Delivery
	window     *window

	open         context.Context // ends when nothing more should start
	unsubscribed chan struct{}   // closed once a message that is given back cannot come here again
	running      sync.WaitGroup

	mu    sync.Mutex
	lanes map[string][]*message // those waiting, for each group that is running
}

func (w *worker) connect(ctx context.Context) (*session, error) {
	conn, err := w.cfg.broker().dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("Config.URL: %w", err)
	}
	s := &session{worker: w, conn: conn, window: newWindow(w.cfg), unsubscribed: make(chan struct{}), lanes: map[string][]*message{}}
	err = conn.call(ctx, s.openChannel)
	if err == nil {
		err = s.subscribe(ctx)
	}
	if err != nil {
		conn.close()
		return nil, err
	}
	return s, nil
}

func (s *session) openChannel() (err error) {
	s.channel, err = s.conn.Channel()
	if err != nil {
		return err
	}
	s.closed = s.channel.NotifyClose(make(chan *amqp.Error, 1))
	if _, err := s.channel.QueueDeclarePassive(s.cfg.DeadLetterQueue, true, false, false, false, nil); err != nil {
		return fmt.Errorf("Config.DeadLetterQueue: %w", err)
	}
	if err := s.channel.Qos(s.cfg.brokerPrefetch(), 0, false); err != nil {
		return fmt.Errorf("Config.Prefetch: %w", err)
	}
	return nil
}

func (s *session) subscribe(ctx context.Context) error {
	tag := s.window.next()
	var deliveries <-chan amqp.Delivery
	err := s.conn.call(ctx, func() (err error) {
		deliveries, err = s.channel.Consume(s.cfg.Queue, tag, false, false, false, false, nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("Config.Queue: %w", err)
	}
	s.deliveries = deliveries
	return nil
}

// unsubscribe returns the messages that had been sent but not yet read. Those that the
// session holds stay its own.
func (s *session) unsubscribe(ctx context.Context) (unread []*message, err error) {
	tag := s.window.tag()
	err = s.conn.call(ctx, func() error { return s.channel.Cancel(tag, false) })
	if err != nil {
		return nil, fmt.Errorf("ending a subscription: %w", err)
	}
	for d := range s.deliveries {
		unread = append(unread, s.admit(d))
	}
	return unread, nil
}

func (s *session) admit(d amqp.Delivery) *message {
	m := newMessage(d, s.cfg.Group)
	m.Queue = s.cfg.Queue
	s.window.add()
	s.cfg.Health.NoteReceive()
	return m
}

// receive starts work on messages until ctx or the subscription ends, and says which.
func (s *session) receive(ctx context.Context) error {
	var end context.CancelFunc
	s.open, end = context.WithCancel(ctx)
	defer end()
	var (
		batch  []*message
		enough <-chan time.Time
	)
	defer func() { s.running.Go(func() { s.giveBack(batch...) }) }()
	for {
		select {
		case d, ok := <-s.deliveries:
			if !ok {
				return s.whyEnded()
			}
			batch = append(batch, s.admit(d))
			if s.cfg.Group == nil && s.window.full() {
				enough = time.After(0) // no more can be on their way
			} else if enough == nil {
				enough = time.After(linger)
			}
		case <-enough:
			s.start(batch)
			batch = nil
			enough = nil
		case <-s.window.changed:
			if err := s.widenIfCrowded(); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) widenIfCrowded() error {
	if !s.window.crowded() {
		return nil
	}
	unread, err := s.unsubscribe(s.work)
	if err != nil {
		return err
	}
	s.start(unread)
	return s.subscribe(s.work)
}

func (s *session) whyEnded() error {
	select {
	case err := <-s.closed:
		if err != nil {
			return err
		}
	default:
	}
	return errors.New("the broker cancelled the subscription; the queue may have been deleted")
}

// finish gives back what will not run, waits for the handlers, and closes the connection.
func (s *session) finish() {
	var unread []*message
	if s.cfg.Group == nil && !s.channel.IsClosed() {
		var err error
		unread, err = s.unsubscribe(s.work)
		if err != nil {
			s.cfg.Logger.WarnContext(s.work, "could not stop receiving", "queue", s.cfg.Queue, "error", err)
		}
	}
	close(s.unsubscribed)
	s.giveBack(unread...)
	s.running.Wait()
	if !s.conn.IsClosed() {
		backoff.Sleep(s.work, settle)
	}
	s.conn.close()
}

// giveBack returns messages to the queue. With Group, they and the subscription are
// kept until the connection closes, or a standby consumer could overtake a running handler.
func (s *session) giveBack(messages ...*message) {
	if s.cfg.Group != nil {
		return
	}
	<-s.unsubscribed
	for _, m := range messages {
		_ = m.raw.Nack(false, true) // it fails only with the channel, which gives the message back too
	}
}
