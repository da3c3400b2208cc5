package dedup

import (
	"strings"
	"time"
)

// A verdict is what a record means to an attempt that finds it.
type verdict int

const (
	free      verdict = iota // there is no record
	takeover                 // the attempt may replace the record
	mine                     // this attempt holds the lease
	busy                     // another attempt holds it, or may
	conflict                 // the key was used for another payload
	completed                // the effect happened
	unsent                   // the effect happened, but its outbox has not been sent
)

// classify is the engine's one reading of a record, whether that came from a
// failed condition, a read or the cache. now is as for [Record.State].
func classify(r *Record, owner, fingerprint string, now time.Time) verdict {
	state := r.State(now)
	switch {
	case state == StateAbsent:
		return free
	case r.Status == StatusInProgress && r.Owner == owner:
		return mine
	case state == StateRunning, state == StateUnknown:
		return busy
	case state == StateFailing, state == StateReady:
		return takeover // nothing happened, so a corrected payload is welcome
	case differ(r.Fingerprint, fingerprint):
		return conflict
	case state == StateCommitted:
		return unsent
	case state == StateDone:
		return completed
	}
	return takeover // the same payload, after an attempt that is in doubt
}

// differ reports whether two fingerprints prove their payloads different, which
// they can do only under the same scheme.
func differ(a, b string) bool {
	if a == b {
		return false
	}
	schemeA, _, _ := strings.Cut(a, ":")
	schemeB, _, _ := strings.Cut(b, ":")
	return schemeA == schemeB
}
