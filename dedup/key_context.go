package dedup

import (
	"errors"
	"fmt"
	"time"
)

// This file has the keys that are read from what surrounds the payload.

// Attribute keys on a message attribute that the producer sets.
func Attribute(name string) Key {
	if name == "" {
		return Key{bind: func(*reader) (keyReader, error) { return nil, errors.New("the attribute's name is empty") }}
	}
	k := contextKey(fmt.Sprintf("key attribute %q", name), func(m *reading) string { return m.delivery.Attributes[name] })
	k.source = fromAttribute
	k.attribute = name
	return k
}

// MessageID keys on the queue's id for the message. It catches redelivery, but
// not a producer that sends twice, nor every redrive. Prefer any other key.
func MessageID() Key {
	k := messageKey("the message id", func(m *reading) string {
		if m.delivery.OriginalID != "" {
			return m.delivery.OriginalID
		}
		return m.delivery.ID
	})
	k.source = fromMessageID
	return k
}

// DeduplicationID keys on [Message.DeduplicationID]. SQS itself honours that id
// for only five minutes.
func DeduplicationID() Key {
	return messageKey("the deduplication id", func(m *reading) string { return m.delivery.DeduplicationID })
}

// SentTime keys on [Message.SentAt]. A resend and a redrive each have a new time.
func SentTime() Key {
	return messageKey("the time of sending", func(m *reading) string { return timeKey(m.delivery.SentAt) })
}

// EnvelopeID keys on the id of the innermost envelope around the payload. It
// catches the sender's retries, but not a producer that publishes twice.
func EnvelopeID() Key {
	const name = "the envelope's id"
	return Key{name: name, bind: func(*reader) (keyReader, error) {
		return func(m *reading) ([]string, error) {
			return m.delivery.EnvelopeID, checkParts(name, m.delivery.EnvelopeID)
		}, nil
	}}
}

// EnvelopeType keys on [Envelope.Type].
func EnvelopeType() Key {
	return contextKey("the envelope's type", func(m *reading) string { return m.delivery.Envelope.Type })
}

// EnvelopeSource keys on [Envelope.Source].
func EnvelopeSource() Key {
	return contextKey("the envelope's source", func(m *reading) string { return m.delivery.Envelope.Source })
}

// EnvelopeTime keys on [Envelope.Time].
func EnvelopeTime() Key {
	return contextKey("the envelope's time", func(m *reading) string { return timeKey(m.delivery.Envelope.Time) })
}

// Topic keys on [Envelope.Topic].
func Topic() Key {
	return contextKey("the topic", func(m *reading) string { return m.delivery.Envelope.Topic })
}

// Subject keys on [Envelope.Subject].
func Subject() Key {
	return contextKey("the subject", func(m *reading) string { return m.delivery.Envelope.Subject })
}

// contextKey returns a key of one part. A kind's scheme is derived from name, so
// the names must not change.
func contextKey(name string, get func(*reading) string) Key {
	return Key{name: name, bind: func(*reader) (keyReader, error) {
		return func(m *reading) ([]string, error) {
			parts := []string{get(m)}
			return parts, checkParts(name, parts)
		}, nil
	}}
}

// messageKey is contextKey for what the queue says of a whole message.
func messageKey(name string, get func(*reading) string) Key {
	k := contextKey(name, get)
	k.namesMessage = true
	return k
}

// timeKey spells an instant the same way in every time zone.
func timeKey(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
