package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"
)

// maxChannels is the most calls that publish at once. Each has a channel to itself, so
// a message returned on that channel can only be its own.
const maxChannels = 64

var errClosed = errors.New("the sender is closed")

// A publisher publishes with confirms, on a connection that it dials when needed. That
// is never a consumer's, as the broker stops reading from it during an alarm.
type publisher struct {
	broker   broker
	channels *semaphore.Weighted

	turn   *semaphore.Weighted // guards the rest; unlike with a mutex, a waiter can give up
	line   *line
	closed bool
}

// A line is one of a publisher's connections.
type line struct {
	*connection
	idle chan *confirmingChannel

	mu        sync.Mutex
	unblocked context.Context // ends when the broker blocks the connection
}

type confirmingChannel struct {
	*amqp.Channel
	returned <-chan amqp.Return
}

func newPublisher(b broker) *publisher {
	return &publisher{broker: b, channels: semaphore.NewWeighted(maxChannels), turn: semaphore.NewWeighted(1)}
}

// publish returns nil once a queue has taken the message. compose is told the size
// of a frame, in which the message's properties must fit.
func (p *publisher) publish(ctx context.Context, exchange, key string, compose func(frameSize int) amqp.Publishing) error {
	queueing, stop := context.WithTimeoutCause(ctx, p.broker.timeout, fmt.Errorf("%w within %v", errNoAnswer, p.broker.timeout))
	defer stop()
	if p.channels.Acquire(queueing, 1) != nil {
		return context.Cause(queueing)
	}
	defer p.channels.Release(1)
	l, err := p.connect(queueing)
	if err != nil {
		return err
	}

	// A blocked connection is kept, since a new one would only be blocked in its turn.
	l.mu.Lock()
	unblocked := l.unblocked
	l.mu.Unlock()
	if unblocked.Err() != nil {
		return context.Cause(unblocked)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(unblocked, func() { cancel(context.Cause(unblocked)) })()
	message := compose(l.Config.FrameSize)
	// The call keeps its time limit even if the caller gives up first, so that a silent
	// connection is always replaced.
	return within(ctx, 2*p.broker.timeout, func() error {
		return l.call(unblocked, func() error { return l.publish(ctx, exchange, key, message) })
	})
}

func (p *publisher) connect(ctx context.Context) (*line, error) {
	if p.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer p.turn.Release(1)
	if p.closed {
		return nil, errClosed
	}
	if p.line != nil && !p.line.IsClosed() {
		return p.line, nil
	}
	conn, err := p.broker.dial(ctx)
	if err != nil {
		return nil, err
	}
	p.line = newLine(conn)
	return p.line, nil
}

func (p *publisher) close() {
	_ = p.turn.Acquire(context.Background(), 1) // whoever has it is dialling, under a limit
	defer p.turn.Release(1)
	if p.line != nil && !p.closed {
		p.line.close()
	}
	p.closed = true
}

func newLine(conn *connection) *line {
	l := &line{connection: conn, idle: make(chan *confirmingChannel, maxChannels)}
	block := l.unblock()
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		for notice := range notices {
			if notice.Active {
				block(fmt.Errorf("the broker has blocked publishing: %s", notice.Reason))
			} else {
				block = l.unblock()
			}
		}
	}()
	return l
}

func (l *line) unblock() (block context.CancelCauseFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unblocked, block = context.WithCancelCause(context.Background())
	return block
}

// publish waits for the confirm even if ctx ends, so the channel is clean for its next use.
func (l *line) publish(ctx context.Context, exchange, key string, message amqp.Publishing) error {
	ch, err := l.takeChannel()
	if err != nil {
		return err
	}
	defer l.putChannel(ch)
	confirmation, err := ch.PublishWithDeferredConfirmWithContext(ctx, exchange, key, true, false, message)
	if err != nil {
		return err
	}
	confirmed := confirmation.Wait()
	// The broker also confirms a message that it could not route, but it returns that
	// message first.
	select {
	case back, ok := <-ch.returned:
		if ok {
			return errors.New(back.ReplyText)
		}
	default:
	}
	switch {
	case confirmed:
		return nil
	case ch.IsClosed():
		return errors.New("the channel closed before a confirm; the connection was lost, or the exchange is missing or forbidden")
	}
	return errors.New("the broker did not take the message")
}

func (l *line) takeChannel() (*confirmingChannel, error) {
	select {
	case ch := <-l.idle:
		return ch, nil
	default:
	}
	ch, err := l.Channel()
	if err != nil {
		return nil, err
	}
	return &confirmingChannel{ch, ch.NotifyReturn(make(chan amqp.Return, 1))}, ch.Confirm(false)
}

func (l *line) putChannel(ch *confirmingChannel) {
	if ch.IsClosed() {
		return
	}
	select {
	case l.idle <- ch:
	default:
		_ = ch.Close() // it is spare
	}
}
