package dedup

import (
	"errors"
	"time"

	"github.com/sqsonce/sqsonce/internal/text"
)

// An attempt is one try at one key, with the latest that it knows of the key's
// record. Only one goroutine uses it at a time.
type attempt struct {
	recordID     string
	messageID    string
	identity     identity
	owner        string // a random token, by which it recognises its own writes
	redeliveries int    // the most times that this message can have failed before

	lastSeen *Record   // nil if there is no record, or none has been seen yet
	seenAt   time.Time // a moment just before the call that brought lastSeen

	steps *stepLog // of its handler, once that has started; may be nil

	// If the message may have a mark (settled.go), the attempt replaces another's
	// record only if it has read the mark since it saw that record's owner.
	mayHaveMark   bool
	markReadAfter string // that owner

	// These find a message that kills its worker (crash.go).
	alone            bool   // no other handler runs beside this attempt's
	runAloneNext     bool   // it failed along with others, any of which may be to blame
	survived         bool   // its handler has run on it alone, and returned
	noteOwner        string // of the note that it wrote before a transaction, if any
	unfinishedBefore int    // the record's count before the attempt's own note or claim
}

func (a *attempt) verdict() verdict {
	v := classify(a.lastSeen, a.owner, a.identity, a.seenAt)
	if v == takeover && a.mayHaveMark && !a.ownsRecord() && a.lastSeen.Owner != a.markReadAfter {
		return maybeSettled
	}
	return v
}

// noteMarkRead says that the message's mark has been read, after the record was.
func (a *attempt) noteMarkRead() {
	if a.lastSeen != nil {
		a.markReadAfter = a.lastSeen.Owner
	}
}

// mayRun reports whether no known record blocks the attempt.
func (a *attempt) mayRun() bool {
	v := a.verdict()
	return v == free || v == takeover
}

// ownsRecord reports whether this attempt wrote the record.
func (a *attempt) ownsRecord() bool { return a.lastSeen != nil && a.lastSeen.Owner == a.owner }

// wrote reports whether this attempt wrote the record, with that status.
func (a *attempt) wrote(status Status) bool { return a.ownsRecord() && a.lastSeen.Status == status }

// previous returns the record that the attempt's next write replaces, or nil if
// the key is free.
func (a *attempt) previous() *Record {
	if a.verdict() == free {
		return nil
	}
	return a.lastSeen
}

// inDoubt reports whether an earlier attempt may have had its effect.
func (a *attempt) inDoubt() bool {
	previous := a.previous()
	if previous == nil {
		return false
	}
	abandoned := previous.Status == StatusInProgress && previous.Owner != a.owner
	return previous.Doubt || abandoned
}

// nextRecord returns the attempt's next record, with the history that it inherits.
func (a *attempt) nextRecord(status Status) Record {
	next := Record{
		ID: a.recordID, Status: status, Owner: a.owner,
		Fingerprint: a.identity.fingerprint, Kind: a.identity.kind,
		Doubt: a.inDoubt(), Failures: a.failures(),
	}
	if previous := a.previous(); previous != nil {
		next.Steps = previous.Steps
		next.FailuresByPayload = previous.FailuresByPayload
		if !a.identity.conflictsWith(identityOf(previous)) {
			next.Error = previous.Error
		}
		if next.Doubt && next.Kind == "" {
			next.Kind = previous.Kind // the effect that may have happened was of that kind
		}
	}
	next.Steps = a.steps.addTo(next.Steps)
	return next
}

// releasedRecord returns the record that the attempt leaves when it ends without
// success, with that result.
func (a *attempt) releasedRecord(result Result) Record {
	next := a.nextRecord(StatusReleased)
	next.Failures = max(next.Failures, result.Failures)
	if a.runAloneNext {
		next.Unfinished = unfinishedBeforeAlone
	}
	if result.Err != nil {
		next.Error = text.Clip(result.Err.Error(), maxErrorLength)
	}
	if result.Reason == ReasonExhausted && errors.Is(result.Err, errOverran) {
		next.Error = a.lastOverrunText()
	}
	return next
}
