// Package records reads and repairs the table of records for an operator.
package records

import (
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/powertools"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// A State is what a record means to an operator.
type State string

// The states of a key.
const (
	Absent    State = "absent"    // no record, or an expired one
	Running   State = "running"   // a live lease
	Stuck     State = "stuck"     // a lapsed lease
	Doubt     State = "doubt"     // released, though the effect may have happened
	Failing   State = "failing"   // released after an error, with no effect
	Ready     State = "ready"     // released with nothing against it
	Committed State = "committed" // the effect happened; the outbox is unsent
	Done      State = "done"      // the effect happened
	Unknown   State = "unknown"   // not a record that this release can read
)

// Stored lists the states that a scan can find.
func Stored() []State { return append(Troubled(), Running, Ready, Done) }

// Troubled lists the states that may need a person, the most pressing first.
func Troubled() []State { return []State{Stuck, Doubt, Committed, Unknown, Failing} }

// resolvedBy starts the owner of a record that an operator wrote.
const resolvedBy = "resolved-"

type item = map[string]types.AttributeValue

// An Entry is a record as it was seen. Its JSON is the command line's output.
type Entry struct {
	ID          string       `json:"id"`
	Consumer    string       `json:"consumer"`
	State       State        `json:"state"`
	Status      dedup.Status `json:"status,omitempty"`
	Doubt       bool         `json:"doubt"`
	Resolved    bool         `json:"resolved"` // an operator wrote it last
	Failures    int          `json:"failures"`
	Error       string       `json:"error,omitempty"`
	LeaseEnd    time.Time    `json:"lease_end,omitzero"`
	Expires     time.Time    `json:"expires,omitzero"`
	Fingerprint string       `json:"fingerprint,omitempty"`

	item item // what a write is conditional on
}

// read judges an item, which may be nil. now must be from before the item was
// fetched, or a lease that has since ended well would look abandoned.
func read(id string, it item, now time.Time) Entry {
	name, _, _ := strings.Cut(id, "#")
	r, err := recorditem.Decode(it)
	if r.Status == dedup.StatusInProgress && r.LeaseEnd.Equal(powertools.ReleaseMark()) {
		r.Status, r.LeaseEnd = dedup.StatusReleased, time.Time{}
	}
	e := Entry{
		ID: id, Consumer: name, Status: r.Status, Doubt: r.Doubt, Resolved: strings.HasPrefix(r.Owner, resolvedBy),
		Failures: r.Failures, Error: r.Error, LeaseEnd: r.LeaseEnd.UTC(), Expires: r.Expires.UTC(), Fingerprint: r.Fingerprint,
		item: it,
	}
	switch {
	case err != nil:
		e.State, e.Error = Unknown, err.Error()
	case len(it) == 0 || r.Expired(now):
		e.State = Absent
	case r.Status == dedup.StatusCompleted:
		e.State = Done
	case r.Status == dedup.StatusCommitted:
		e.State = Committed
	case r.Status == dedup.StatusInProgress && (r.LeaseEnd.IsZero() || now.Before(r.LeaseEnd)):
		e.State = Running
	case r.Status == dedup.StatusInProgress:
		e.State, e.Doubt = Stuck, true
	case r.Status != dedup.StatusReleased:
		e.State = Unknown
	case r.Doubt:
		e.State = Doubt
	case r.Failures > 0 || r.Error != "":
		e.State = Failing
	default:
		e.State = Ready
	}
	return e
}

// Meaning says in plain words what happened to the key, and what will.
func (e Entry) Meaning() string {
	switch e.State {
	case Absent:
		if !e.Expires.IsZero() {
			return "The record has expired. A message with this key would run again."
		}
		return "No record. The key has not been processed, or was ignored, or its record expired or was forgotten."
	case Running:
		return "An attempt holds the lease. Copies of the message wait for it."
	case Stuck:
		return "An attempt never reported back, so the effect may have happened. The next delivery runs again, or is held under HoldOnDoubt."
	case Doubt:
		return "An attempt may have had its effect. The next delivery runs again, or is held under HoldOnDoubt."
	case Failing:
		return "The handler failed, with no effect. The message is waiting for a retry, or is in the dead-letter queue."
	case Ready:
		if e.Resolved {
			return "An operator settled it as safe to retry. The next delivery runs."
		}
		return "The effect has not happened. The next delivery runs."
	case Committed:
		return "The effect happened, but its outgoing messages have not all been sent."
	case Done:
		if e.Resolved {
			return "An operator settled it as done. Copies are acknowledged as duplicates."
		} else if e.Doubt {
			return "The effect happened. An earlier attempt was in doubt, so downstream may have been called twice."
		}
		return "The effect happened. Copies are acknowledged as duplicates."
	}
	return "This release cannot read the record. Consumers that cannot either keep retrying its message."
}
