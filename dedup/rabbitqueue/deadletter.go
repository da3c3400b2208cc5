package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
)

const frameOverhead = 32 // a header frame's fields of fixed size

// deadLetter publishes a copy of the message with a note of the reason, and waits for
// the broker to confirm it. Rejecting the message to a dead-letter exchange would give
// no such confirmation.
func (s *session) deadLetter(ctx context.Context, d amqp.Delivery, r dedup.Result) error {
	if s.channel.IsClosed() {
		return errors.New("the connection was lost, so the message is back in its queue")
	}
	err := s.deadLetters.publish(ctx, "", s.cfg.DeadLetterQueue, func(frameSize int) amqp.Publishing {
		return s.letterFor(d, r, frameSize)
	})
	if err != nil {
		return fmt.Errorf("queue %s: %w", s.cfg.DeadLetterQueue, err)
	}
	return nil
}

func (s *session) letterFor(d amqp.Delivery, r dedup.Result, frameSize int) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	delete(headers, "CC") // it would route further copies
	delete(headers, deliveryCount)
	headers[deadletter.Attribute] = deadletter.Note{
		Reason: string(r.Reason), Error: r.Err.Error(), MessageID: d.MessageId, RecordID: r.RecordID, StepID: r.StepID, Source: s.cfg.Queue,
	}.String()
	// Headers and properties must fit in one frame. If they did not, the broker would
	// close the connection at every try.
	properties := []any{headers, d.ContentType, d.ContentEncoding, d.CorrelationId, d.ReplyTo, d.MessageId, d.Type, d.AppId}
	if frameSize > 0 && wireSize(properties)+frameOverhead > frameSize {
		delete(headers, deadletter.Attribute)
	}
	// Expiration is not copied, since it would delete the dead letter. Nor is UserId,
	// since the broker refuses one that names another user.
	return amqp.Publishing{
		Headers: headers, Body: d.Body, DeliveryMode: amqp.Persistent,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, Priority: d.Priority, CorrelationId: d.CorrelationId,
		ReplyTo: d.ReplyTo, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, AppId: d.AppId,
	}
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
