package msgfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// isListing reports whether o is the output of "sqsonce dlq list --json".
func isListing(o object) bool {
	foreign := func(group object) bool { return !group.has("messages") }
	groups := o.list("reasons")
	return o.has("queue", "seen", "complete") && groups != nil && !slices.ContainsFunc(groups, foreign)
}

// isLetter reports whether o is the output of "sqsonce dlq body --json".
func isLetter(o object) bool {
	return o.has("id", "original_id", "reason", "body") && o.hasOnly("id", "original_id", "reason", "body", "record_id", "step_id", "error",
		"source", "group", "sequence", "sent", "payload", "attributes", "trace_header", "record", "parts", "incomplete", "part_bodies", "spans", "function")
}

// A letter is one entry of a listing.
type letter struct {
	ID, Group, Body string
	Sequence        string
	OriginalID      string `json:"original_id"`
	Sent            time.Time
	Attributes      savedAttributes

	// A letter from a stream has one of these.
	Record     object
	Spans      []object
	Incomplete string
}

// listedLetters returns a listing's letters, oldest first. The listing has them by reason,
// which is not the order of a FIFO group.
func listedLetters(reasons json.RawMessage, origin string) ([]Message, error) {
	var groups []struct{ Messages []letter }
	if err := json.Unmarshal(reasons, &groups); err != nil {
		return nil, fmt.Errorf("%s: not a listing of dead letters: %w", origin, err)
	}
	var letters []letter
	for _, g := range groups {
		letters = append(letters, g.Messages...)
	}
	slices.SortStableFunc(letters, func(a, b letter) int {
		return cmp.Or(a.Sent.Compare(b.Sent), sqsapi.CompareSequence(a.Sequence, b.Sequence))
	})

	messages := make([]Message, len(letters))
	for i, l := range letters {
		origin := fmt.Sprintf("%s, letter %.100s", origin, l.ID)
		m, err := l.message()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		m.Origin = origin
		messages[i] = m
	}
	return messages, nil
}

func (l letter) message() (Message, error) {
	if l.Record != nil || len(l.Spans) > 0 || l.Incomplete != "" {
		return Message{}, errors.New("it comes from a stream, so it is no message for a queue; replay it with sqsonce dlq redrive")
	}
	attributes, err := l.Attributes.decode()
	if err != nil {
		return Message{}, err
	}
	// As in a redrive, the first id travels with the letter, so that a key made from it stays the same.
	if _, noted := attributes[deadletter.Attribute]; !noted && l.OriginalID != "" {
		attributes[deadletter.Attribute] = sqsapi.Text(deadletter.Note{MessageID: l.OriginalID}.String())
	}
	return Message{Body: l.Body, GroupID: l.Group, Attributes: attributes, letterID: l.ID}, nil
}
