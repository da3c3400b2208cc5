package rabbitqueue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/logs"
)

// GroupHeader is the header in which a [Sender] sends a message's Group. A consumer
// keeps the order of each with ByHeader(GroupHeader).
const GroupHeader = "sqsonce-group"

const (
	maxName    = 255       // AMQP's short string
	maxHeaders = 120 << 10 // leaves room for the other properties in a frame of the default size
	maxBody    = 16 << 20  // RabbitMQ 4's default limit
)

// SenderConfig describes a [Sender]. URL is required.
type SenderConfig struct {
	URL  string
	AMQP amqp.Config // TLS, heartbeats and the like, but not Recovery

	// Exchange receives every message, with its Queue as the routing key. The default
	// exchange routes it to the queue of that name.
	Exchange string

	// Timeout limits each wait for the broker. The default is 30 s.
	Timeout time.Duration

	// Logger gets trouble that no call returns. The default is as for dedup.Config.Logger.
	Logger *slog.Logger
}

// A Sender is a [dedup.Sender] for RabbitMQ. Its messages are persistent, and have
// [dedup.Outgoing.ID] as their message-id. It is safe for concurrent use.
//
// Attributes become headers, of up to 120 KiB in all, and must not be named CC or BCC. A
// body may have 16 MiB. The TraceHeader is dropped. During a broker alarm, sends fail at once.
type Sender struct {
	exchange  string
	publisher *publisher
}

// NewSender makes no network call. The Sender connects when it first sends, and again
// whenever its connection has been lost.
func NewSender(cfg SenderConfig) (*Sender, error) {
	b := broker{url: cfg.URL, amqp: cfg.AMQP, timeout: cmp.Or(cfg.Timeout, defaultTimeout), logger: cmp.Or(cfg.Logger, logs.Default())}
	err := b.check("SenderConfig")
	if len(cfg.Exchange) > maxName {
		err = errors.Join(err, fmt.Errorf("SenderConfig.Exchange is longer than %d bytes", maxName))
	}
	if err != nil {
		return nil, fmt.Errorf("rabbitqueue: %w", err)
	}
	return &Sender{exchange: cfg.Exchange, publisher: newPublisher(b)}, nil
}

// Check refuses a message that could never be sent.
func (s *Sender) Check(o dedup.Outgoing) error {
	switch {
	case o.Queue == "" && s.exchange == "":
		return errors.New("the message names no Queue")
	case len(o.Queue) > maxName || len(o.ID) > maxName:
		return fmt.Errorf("the message's Queue or ID is longer than %d bytes", maxName)
	case len(o.Body) > maxBody:
		return fmt.Errorf("the message's Body is longer than %d bytes", maxBody)
	case wireSize(headersOf(o)) > maxHeaders:
		return fmt.Errorf("the message's Attributes and Group take more than %d bytes", maxHeaders)
	}
	for name := range o.Attributes {
		if len(name) > maxName {
			return fmt.Errorf("an attribute's name is longer than %d bytes", maxName)
		}
		if name == "CC" || name == "BCC" {
			return fmt.Errorf("RabbitMQ reserves the attribute %s", name)
		}
	}
	return nil
}

// Send returns nil only if every message has reached a queue and been confirmed. Each
// is confirmed before the next is published, so none can overtake one that is refused.
// After an error, send them again under the same IDs, as some may have arrived.
func (s *Sender) Send(ctx context.Context, messages ...dedup.Outgoing) error {
	for i, o := range messages {
		if err := s.Check(o); err != nil {
			return fmt.Errorf("rabbitqueue: message %d: %w", i+1, err)
		}
	}
	for i, o := range messages {
		if o.ID == "" {
			o.ID = rand.Text()
		}
		err := s.publisher.publish(ctx, s.exchange, o.Queue, func(int) amqp.Publishing {
			return amqp.Publishing{MessageId: o.ID, Headers: headersOf(o), Body: []byte(o.Body), DeliveryMode: amqp.Persistent}
		})
		if err != nil {
			return fmt.Errorf("rabbitqueue: message %d, to %s: %w", i+1, o.Queue, err)
		}
	}
	return nil
}

// Close closes the connection. Later sends fail.
func (s *Sender) Close() { s.publisher.close() }

func headersOf(o dedup.Outgoing) amqp.Table {
	headers := amqp.Table{}
	for name, value := range o.Attributes {
		headers[name] = value
	}
	headers[dedup.IDAttribute] = o.ID
	if o.Group != "" {
		headers[GroupHeader] = o.Group
	}
	return headers
}
