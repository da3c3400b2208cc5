// Package records reads and repairs the table of records for an operator.
package records

import (
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// Stored lists the states that a scan can find.
func Stored() []dedup.State {
	return append(Troubled(), dedup.StateRunning, dedup.StateReady, dedup.StateDone)
}

// Troubled lists the states that may need a person, the most pressing first.
func Troubled() []dedup.State {
	return []dedup.State{dedup.StateStuck, dedup.StateDoubt, dedup.StateCommitted, dedup.StateUnknown, dedup.StateFailing}
}

type item = map[string]types.AttributeValue

// An Entry is a record as it was seen. Its JSON is the command line's output.
type Entry struct {
	ID          string       `json:"id"`
	Consumer    string       `json:"consumer"`
	State       dedup.State  `json:"state"`
	Status      dedup.Status `json:"status,omitempty"`
	Doubt       bool         `json:"doubt"`
	Resolved    bool         `json:"resolved"` // an operator wrote it last
	Failures    int          `json:"failures"`
	Error       string       `json:"error,omitempty"`
	LeaseEnd    time.Time    `json:"lease_end,omitzero"`
	Expires     time.Time    `json:"expires,omitzero"`
	Fingerprint string       `json:"fingerprint,omitempty"`

	record dedup.Record // as it is stored
	item   item         // what a write is conditional on
}

// read makes the entry for an item, which may be nil. now is as for [dedup.Record.State].
func read(id string, it item, now time.Time) Entry {
	name, _, _ := strings.Cut(id, "#")
	r, err := recorditem.Decode(it)
	e := Entry{
		ID: id, Consumer: name, State: r.State(now), Status: r.Status, Doubt: r.Doubt, Resolved: r.Repaired(),
		Failures: r.Failures, Error: r.Error, LeaseEnd: r.LeaseEnd.UTC(), Expires: r.Expires.UTC(), Fingerprint: r.Fingerprint,
		record: r, item: it,
	}
	switch {
	case err != nil:
		e.State = dedup.StateUnknown
		e.Error = err.Error()
	case len(it) == 0:
		e.State = dedup.StateAbsent
	case e.State == dedup.StateStuck:
		e.Doubt = true
	case e.State == dedup.StateDoubt, e.State == dedup.StateFailing, e.State == dedup.StateReady:
		// A record that Powertools shares stores a release in another form.
		e.Status = dedup.StatusReleased
		e.LeaseEnd = time.Time{}
	}
	return e
}

// Unsent returns the messages that a committed record has yet to send.
func (e Entry) Unsent() ([]dedup.Outgoing, error) { return e.record.Unsent() }

// Meaning says in plain words what happened to the key, and what will.
func (e Entry) Meaning() string {
	switch e.State {
	case dedup.StateAbsent:
		if !e.Expires.IsZero() {
			return "The record has expired. A message with this key would run again."
		}
		return "No record. The key has not been processed, or was ignored, or its record expired or was forgotten."
	case dedup.StateRunning:
		return "An attempt holds the lease. Copies of the message wait for it."
	case dedup.StateStuck:
		return "An attempt never reported back, so the effect may have happened. The next delivery runs again, or is held under HoldOnDoubt."
	case dedup.StateDoubt:
		return "An attempt may have had its effect. The next delivery runs again, or is held under HoldOnDoubt."
	case dedup.StateFailing:
		return "The handler failed, with no effect. The message is waiting for a retry, or is in the dead-letter queue."
	case dedup.StateReady:
		if e.Resolved {
			return "An operator settled it as safe to retry. The next delivery runs."
		}
		return "The effect has not happened. The next delivery runs."
	case dedup.StateCommitted:
		return "The effect happened, but its outgoing messages have not all been sent."
	case dedup.StateDone:
		if e.Resolved {
			return "An operator settled it as done. Copies are acknowledged as duplicates."
		} else if e.Doubt {
			return "The effect happened. An earlier attempt was in doubt, so downstream may have been called twice."
		}
		return "The effect happened. Copies are acknowledged as duplicates."
	}
	return "This release cannot read the record. Consumers that cannot either keep retrying its message."
}
