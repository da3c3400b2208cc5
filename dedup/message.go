package dedup

import "context"

// A Message is what a handler gets.
type Message[T any] struct {
	// Body is the decoded payload, out of any envelope. It is the handler's to change.
	Body T

	ID         string            // the queue's id, which differs between copies
	Attributes map[string]string // must not be changed
	Group      string            // the message group, if any
	Receives   int               // how often the queue has delivered it, roughly

	// Doubt means that an earlier attempt at this key died, timed out or
	// outlived its lease, and may have had its effect.
	Doubt bool

	keyID  string  // empty unless the engine gave the message to a handler
	outbox *outbox // nil outside a transaction
}

// IdempotencyKey returns 32 hexadecimal digits that stand for the consumer's
// name and the message's key, and are the same on every attempt. Pass them to
// whatever the handler calls, so that it can recognise a repeat.
func (m Message[T]) IdempotencyKey() string {
	if m.keyID == "" {
		return token(m.ID) // a Message that a test made up
	}
	return token(m.keyID)
}

func newMessage[T any](d *Delivery, body T) Message[T] {
	return Message[T]{Body: body, ID: d.ID, Attributes: d.Attributes, Group: d.Group, Receives: d.Receives}
}

// messageFor returns the message for one run of a handler. Each run gets a body
// of its own, since the last may have changed the one that it was given.
func messageFor[T any](j *job, doubt bool) (Message[T], error) {
	body := j.body
	j.body = nil
	if body == nil {
		var err error
		body, err = j.route.reader.decodeBody(&j.delivery)
		if err != nil {
			return Message[T]{}, err
		}
	}
	m := newMessage(&j.delivery, *body.(*T))
	m.Doubt = doubt
	m.keyID = j.keyID
	return m, nil
}

func callHandler[T any](ctx context.Context, j *job, doubt bool, handler func(context.Context, Message[T]) error) error {
	m, err := messageFor[T](j, doubt)
	if err != nil {
		return err
	}
	return handler(ctx, m)
}
