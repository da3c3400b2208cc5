package dlq

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/envelope"
)

// A pocket is the member of an SNS or EventBridge envelope that holds its payload.
type pocket struct {
	start, end int  // of its value in the envelope
	quoted     bool // the value is a string, which holds the payload
	payload    []byte
}

// pocketOf finds the outermost envelope's payload, if a consumer would open body.
func pocketOf(body []byte) (pocket, bool) {
	opened := envelope.Open(nil, dedup.Delivery{Payload: body})
	if len(opened) == 1 && bytes.Equal(opened[0].Payload, body) {
		return pocket{}, false
	}
	members := json.NewDecoder(bytes.NewReader(body))
	if _, err := members.Token(); err != nil {
		return pocket{}, false
	}
	for members.More() {
		var value json.RawMessage
		name, err := members.Token()
		if err != nil || members.Decode(&value) != nil {
			break
		}
		end := int(members.InputOffset())
		var text string
		switch {
		case name == "detail":
			return pocket{end - len(value), end, false, value}, true
		case name == "Message" && json.Unmarshal(value, &text) == nil:
			return pocket{end - len(value), end, true, []byte(text)}, true
		}
	}
	return pocket{}, false
}

// layers counts the envelopes around a payload.
func layers(body []byte) int {
	if p, ok := pocketOf(body); ok {
		return 1 + layers(p.payload)
	}
	return 0
}

// Unwrapped returns the payload within any SNS and EventBridge envelopes.
func Unwrapped(body []byte) []byte {
	if p, ok := pocketOf(body); ok {
		return Unwrapped(p.payload)
	}
	return body
}

// rewrapped returns body with another payload. Its envelopes keep every other byte.
func rewrapped(body, payload []byte) ([]byte, error) {
	p, ok := pocketOf(body)
	if !ok {
		return payload, nil
	}
	value, err := rewrapped(p.payload, payload)
	if err != nil {
		return nil, err
	}
	if p.quoted {
		value, _ = json.Marshal(string(value)) // a string always marshals
	} else if !json.Valid(value) {
		return nil, errors.New("it is not JSON, which an EventBridge event's detail must be")
	}
	return slices.Concat(body[:p.start], value, body[p.end:]), nil
}
