package rabbitqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	defaultTimeout = 30 * time.Second
	closeTimeout   = 3 * time.Second
)

var errNoAnswer = errors.New("the broker did not answer")

// A broker says how to reach RabbitMQ, and how long to wait for it.
type broker struct {
	url     string
	amqp    amqp.Config
	timeout time.Duration
	logger  *slog.Logger
}

// A connection puts time limits on the client, whose own calls cannot be cancelled.
type connection struct {
	*amqp.Connection
	broker broker
	socket net.Conn
}

// dial returns within the broker's time limit, or as soon as ctx ends.
func (b broker) dial(ctx context.Context) (*connection, error) {
	c := &connection{broker: b}
	uri, err := amqp.ParseURI(b.url)
	if err != nil {
		return nil, errBadURL
	}
	settings := b.amqp
	settings.Properties = maps.Clone(settings.Properties) // the client writes to it
	dialSocket := settings.Dial
	if dialSocket == nil {
		dialSocket = amqp.DefaultDial(cmp.Or(time.Duration(uri.ConnectionTimeout)*time.Millisecond, b.timeout))
	}
	wanted, abandon := context.WithCancel(context.Background())
	keep := func() bool { return false }
	settings.Dial = func(network, address string) (net.Conn, error) {
		socket, err := dialSocket(network, address)
		if err == nil {
			c.socket = socket
			keep = context.AfterFunc(wanted, func() { _ = socket.Close() })
		}
		return socket, err
	}
	defer abandon()
	err = within(ctx, b.timeout, func() (err error) {
		c.Connection, err = amqp.DialConfig(b.url, settings)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	keep()
	return c, nil
}

// call makes requests of the broker. If they are not answered in time, it drops the
// connection, which ends them.
func (c *connection) call(ctx context.Context, requests func() error) error {
	err := within(ctx, c.broker.timeout, requests)
	if errors.Is(err, errNoAnswer) {
		c.drop()
	}
	return err
}

func (c *connection) close() {
	err := within(context.Background(), min(closeTimeout, c.broker.timeout), c.Close)
	if errors.Is(err, errNoAnswer) {
		c.broker.logger.Warn("dropping a connection that would not close", "error", err)
	}
	c.drop()
}

func (c *connection) drop() {
	_ = c.socket.Close() // it may be closed already
}

// within waits for work until the limit, or until ctx ends. The work may outlive it.
func within(ctx context.Context, limit time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("%w within %v", errNoAnswer, limit)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
