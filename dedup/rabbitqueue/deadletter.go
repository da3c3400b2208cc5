package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
)

const (
	confirmTimeout = 30 * time.Second
	frameOverhead  = 32 // a header frame's fields of fixed size
)

// deadLetter publishes a copy of the message with a note of the reason, and waits for
// the broker to confirm it. Rejecting the message to a dead-letter exchange would give
// no such confirmation.
func (s *session) deadLetter(ctx context.Context, d amqp.Delivery, r dedup.Result) error {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	delete(headers, "CC") // it would route further copies
	headers[deadletter.Attribute] = deadletter.Note{
		Reason: string(r.Reason), Error: r.Err.Error(), MessageID: d.MessageId, RecordID: r.RecordID, Source: s.cfg.Queue,
	}.String()
	// Headers and properties must fit in one frame. If they did not, the broker would
	// close the connection at every try.
	properties := []any{headers, d.ContentType, d.ContentEncoding, d.CorrelationId, d.ReplyTo, d.MessageId, d.Type, d.AppId}
	if limit := s.conn.Config.FrameSize; limit > 0 && wireSize(properties)+frameOverhead > limit {
		delete(headers, deadletter.Attribute)
	}

	// Each dead letter gets its own channel, so a message returned on that channel can
	// only be this one.
	ch, err := s.conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	if err := ch.Confirm(false); err != nil {
		return err
	}
	returned := ch.NotifyReturn(make(chan amqp.Return, 1))
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	// Expiration is not copied, since it would delete the dead letter. Nor is UserId,
	// since the broker refuses one that names another user.
	confirmation, err := ch.PublishWithDeferredConfirmWithContext(ctx, "", s.cfg.DeadLetterQueue, true, false, amqp.Publishing{
		Headers: headers, Body: d.Body, DeliveryMode: amqp.Persistent,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, Priority: d.Priority, CorrelationId: d.CorrelationId,
		ReplyTo: d.ReplyTo, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, AppId: d.AppId,
	})
	if err != nil {
		return err
	}
	if confirmed, err := confirmation.WaitContext(ctx); !confirmed {
		return errors.Join(fmt.Errorf("queue %s did not take the message", s.cfg.DeadLetterQueue), err)
	}
	// The broker also confirms a message that it could not route, but it returns that
	// message first.
	select {
	case back, ok := <-returned:
		if ok {
			return fmt.Errorf("queue %s: %s", s.cfg.DeadLetterQueue, back.ReplyText)
		}
	default:
	}
	return nil
}

// wireSize returns an upper bound on the bytes that AMQP needs for a value.
func wireSize(value any) int {
	size := 9 // a type, and a length or the widest number
	switch v := value.(type) {
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, element := range v {
			size += wireSize(element)
		}
	case amqp.Table:
		for name, field := range v {
			size += 1 + len(name) + wireSize(field)
		}
	}
	return size
}
