package dedup

import "context"

// A Batch is what a queue package hands to [Consumer.Process].
type Batch struct {
	Deliveries []Delivery

	// Ordered means that deliveries of the same Group must take effect in order.
	// A delivery then starts only when all before it in its group may be
	// acknowledged.
	Ordered bool

	// DeadLetter moves the rejected Deliveries[i] to a dead-letter queue, and
	// returns nil only once that is confirmed. It is called concurrently. If it is
	// nil, rejected messages are left for the queue to deal with.
	DeadLetter func(ctx context.Context, i int, r Result) error
}

// A Delivery is one message, as a queue package presents it.
type Delivery struct {
	ID         string   // the queue's id
	OriginalID string   // its id before it was dead-lettered and redriven, if known
	EnvelopeID []string // the parts of the innermost envelope's id, if there is one
	Payload    []byte   // the body, out of its envelopes
	Attributes map[string]string
	Group      string

	// Respelt names the Attributes whose values differ from the text that was
	// sent. These are binary attributes, and numbers that were rewritten in plain
	// decimal.
	Respelt []string

	// Receives counts deliveries, from 1. It is a hint, and never proof.
	Receives int

	// Err rejects the message as unreadable, or ignores it if it is ErrIgnore.
	Err error
}
