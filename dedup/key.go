package dedup

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqsonce/sqsonce/internal/canon"
)

// A Key says what makes two messages the same. A message whose key, or any part
// of it, is missing, null, empty or blank is rejected.
type Key struct {
	paths    []string // the payload's fields that it is made of
	optional bool
	bind     func(r *reader) (keyReader, error)

	source     keySource
	attribute  string            // its name, if that is the source
	powertools *PowertoolsConfig // nil if its records have ids of our own
}

// A keySource says where a key is read from, if Powertools can read it too.
type keySource int

const (
	fromElsewhere keySource = iota
	fromFields
	fromAttribute
	fromMessageID
)

// A keyReader returns the parts of the key of the message being read.
type keyReader func(*reading) ([]string, error)

// Field keys on fields of the JSON payload; several make a composite key. Dots
// lead into objects, as in "order.id", and `\.` is a dot within a name.
//
// Strings are compared exactly. Numbers are exact decimals: 42, 42.0, 4.2e1
// and "42" are one key.
func Field(paths ...string) Key {
	return Key{source: fromFields, paths: paths, bind: func(r *reader) (keyReader, error) {
		slots, err := r.pickFields(paths...)
		return func(m *reading) ([]string, error) {
			parts := make([]string, len(slots))
			for i, slot := range slots {
				part, err := m.keyPart(slot, paths[i])
				if err != nil {
					return nil, err
				}
				parts[i] = part
			}
			return parts, nil
		}, err
	}}
}

// Optional adds a field as the last part of the key, for messages that have that
// field. Messages without it keep the key that they had before. So a new sort of
// message can join a queue, and the old sort's records still count. A key can
// have only one optional field.
func (k Key) Optional(path string) Key {
	bind := k.bind
	alreadyOptional := k.optional
	k.optional = true
	k.bind = func(r *reader) (keyReader, error) {
		if bind == nil || alreadyOptional {
			return nil, errors.New("only a key that has no optional field can take one")
		}
		required, err := bind(r)
		if err != nil {
			return nil, err
		}
		slots, err := r.pickFields(path)
		return func(m *reading) ([]string, error) {
			parts, err := required(m)
			if err != nil {
				return nil, err
			}
			raw := m.scanner.Value(slots[0]).Raw
			if len(raw) == 0 || string(raw) == "null" {
				return parts, nil
			}
			part, err := m.keyPart(slots[0], path)
			return append(slices.Clip(parts), part), err
		}, err
	}
	return k
}

// keyPart reads one field of a key.
func (m *reading) keyPart(slot int, path string) (string, error) {
	part, err := canon.Scalar(m.scanner.Value(slot).Raw)
	if err == nil && blank(part) {
		err = errors.New("is blank")
	}
	if err != nil {
		return "", fmt.Errorf("key field %q %w", path, err)
	}
	return part, nil
}

// Attribute keys on a message attribute that the producer sets.
func Attribute(name string) Key {
	if name == "" {
		return Key{bind: func(*reader) (keyReader, error) { return nil, errors.New("the attribute's name is empty") }}
	}
	k := simpleKey(fromAttribute, fmt.Sprintf("key attribute %q", name), func(m *reading) []string {
		return []string{m.delivery.Attributes[name]}
	})
	k.attribute = name
	return k
}

// EnvelopeID keys on the id of the innermost envelope around the payload. It
// catches the sender's retries, but not a producer that publishes twice.
func EnvelopeID() Key {
	return simpleKey(fromElsewhere, "the envelope's id", func(m *reading) []string { return m.delivery.EnvelopeID })
}

// MessageID keys on the queue's id for the message. It catches redelivery, but
// not a producer that sends twice, nor every redrive. Prefer any other key.
func MessageID() Key {
	return simpleKey(fromMessageID, "the message id", func(m *reading) []string {
		if m.delivery.OriginalID != "" {
			return []string{m.delivery.OriginalID}
		}
		return []string{m.delivery.ID}
	})
}

// BodyHash keys on the whole payload: its canonical JSON or, with a
// [Config.Decode], its bytes. Two messages that are meant to have an effect each
// must then differ somewhere.
func BodyHash() Key {
	return Key{bind: func(r *reader) (keyReader, error) {
		return func(m *reading) ([]string, error) {
			body := m.canonical
			if r.customDecoder {
				// Another setting may have the payload parsed, but that must not change keys.
				body = m.delivery.Payload
			}
			if len(body) == 0 {
				return nil, errors.New("the body is missing or blank")
			}
			sum := sha256.Sum256(body)
			return []string{hex.EncodeToString(sum[:])}, nil
		}, nil
	}}
}

// KeyFunc keys on the parts that f returns. T is the handler's body type. f must
// give the same parts for every copy of a message; an error rejects the message.
func KeyFunc[T any](f func(Message[T]) ([]string, error)) Key {
	return Key{bind: func(r *reader) (keyReader, error) {
		if f == nil {
			return nil, errors.New("the function is nil")
		}
		body := r.newBody()
		if _, ok := body.(*T); !ok {
			return nil, fmt.Errorf("the function takes %T, but the handler's body is %s", Message[T]{}, fmt.Sprintf("%T", body)[1:])
		}
		return func(m *reading) ([]string, error) {
			parts, err := f(newMessage(m.delivery, *m.body.(*T)))
			if err != nil {
				return nil, err
			}
			return parts, checkParts("the key function's result", parts)
		}, nil
	}}
}

func simpleKey(source keySource, what string, get func(*reading) []string) Key {
	return Key{source: source, bind: func(*reader) (keyReader, error) {
		return func(m *reading) ([]string, error) {
			parts := get(m)
			return parts, checkParts(what, parts)
		}, nil
	}}
}

func checkParts(what string, parts []string) error {
	for i, part := range parts {
		if blank(part) && len(parts) > 1 {
			return fmt.Errorf("part %d of %s is blank", i+1, what)
		}
	}
	if len(parts) == 0 || blank(parts[0]) {
		return fmt.Errorf("%s is missing or blank", what)
	}
	return nil
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
