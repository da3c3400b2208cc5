package dedup

import (
	"maps"
	"slices"
	"strconv"
)

// A position is an event's place in a body that was split. It is nil for any other.
type position struct {
	index  int
	outer  *position // of the event that was split, if that was a part itself
	shared *Delivery // what all the events of this split have in common, with no payload
}

// assignPositions numbers the events that one delivery was split into.
func assignPositions(events []Delivery, shared Delivery, outer *position) {
	shared.Payload = nil
	for i := range events {
		events[i].position = &position{index: i, outer: outer, shared: &shared}
	}
}

// sharedBy returns the context that all the events have alike.
func sharedBy(events []Delivery) Delivery {
	shared := events[0]
	shared.Attributes = maps.Clone(shared.Attributes)
	for i := range events {
		event := &events[i]
		if !slices.Equal(event.EnvelopeID, shared.EnvelopeID) {
			shared.EnvelopeID = nil
		}
		shared.Envelope = shared.Envelope.inCommonWith(event.Envelope)
		maps.DeleteFunc(shared.Attributes, func(name, value string) bool { return event.Attributes[name] != value })
	}
	return shared
}

func (e Envelope) inCommonWith(other Envelope) Envelope {
	return Envelope{
		ID: ifEqual(e.ID, other.ID), Type: ifEqual(e.Type, other.Type), Source: ifEqual(e.Source, other.Source),
		Topic: ifEqual(e.Topic, other.Topic), Subject: ifEqual(e.Subject, other.Subject), Time: ifEqual(e.Time, other.Time),
	}
}

// ifEqual returns the value that a and b both have, or else zero.
func ifEqual[T comparable](a, b T) (value T) {
	if a == b {
		return a
	}
	return value
}

// String returns a position such as "[2]" or, after two splits, "[2][0]".
func (p *position) String() string {
	if p == nil {
		return ""
	}
	return p.outer.String() + p.ownIndex()
}

func (p *position) ownIndex() string { return "[" + strconv.Itoa(p.index) + "]" }

// positionInKey returns the last part of an event's key, which tells it from the other
// events that have the same key. inherited is false if no others do, as when the key
// is read from the payload, or from an envelope that the event has to itself.
//
// The first event needs no such part, so it has the key that it would have alone.
func (r *reader) positionInKey(m *reading, key []string) (part string, inherited bool) {
	if r.keyReadsPayload {
		return "", false
	}
	for p := m.delivery.position; p != nil; p = p.outer {
		if !r.keyNamesMessage && !r.givesKey(m, p.shared, key) {
			break
		}
		inherited = true
		if p.index > 0 || part != "" {
			part = p.ownIndex() + part
		}
	}
	return part, inherited
}

// givesKey reports whether the message would have the same key in that context.
func (r *reader) givesKey(m *reading, context *Delivery, key []string) bool {
	own := m.delivery
	defer func() { m.delivery = own }()
	m.delivery = context
	parts, err := r.key(m)
	return err == nil && slices.Equal(parts, key)
}
