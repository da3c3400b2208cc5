package dedup

import "time"

// An Outcome says what became of a message.
type Outcome string

// Processed, Duplicate and Ignored messages are acknowledged. A Rejected message
// is acknowledged once it has been dead-lettered. All others are retried.
const (
	Processed   Outcome = "processed"   // the effect happened now
	Duplicate   Outcome = "duplicate"   // the effect had already happened
	Ignored     Outcome = "ignored"     // see ErrIgnore
	Rejected    Outcome = "rejected"    // no retry can help; see Result.Reason
	Failed      Outcome = "failed"      // the handler failed, which counts towards MaxAttempts
	Deferred    Outcome = "deferred"    // put off and not counted; see RetryAfter, Config.RideOut and Config.Rate
	Busy        Outcome = "busy"        // another attempt holds the key
	Unavailable Outcome = "unavailable" // the store, the outbox's queue or the payload's source did not answer
	Interrupted Outcome = "interrupted" // cut off by the deadline, a cancellation or a lost lease
	Unstarted   Outcome = "unstarted"   // out of time, or behind a message that must go first
)

// A Reason says why a message was [Rejected].
type Reason string

// The reasons for rejection.
const (
	ReasonUnreadable Reason = "unreadable" // the body is malformed, ambiguous, past a limit, or not the handler's payload
	ReasonNoKey      Reason = "no-key"     // the key is missing, null or blank
	ReasonNoRoute    Reason = "no-route"   // a router has no route for its kind
	ReasonInvalid    Reason = "invalid"    // see Validate
	ReasonConflict   Reason = "conflict"   // the key was used with another payload or kind
	ReasonPermanent  Reason = "permanent"  // see Permanent
	ReasonExhausted  Reason = "exhausted"  // the handler failed MaxAttempts times
	ReasonCrashed    Reason = "crashed"    // it killed its worker, three times while it ran alone
	ReasonExpired    Reason = "expired"    // it was put off for longer than it may wait
	ReasonHeld       Reason = "held"       // see Config.HoldOnDoubt
)

// A Result is the full account of one [Delivery].
type Result struct {
	MessageID string
	RecordID  string // empty if the key was not read
	StepID    string // the record id of the step that stopped the message, if one did
	Outcome   Outcome
	Reason    Reason // set if Rejected
	Err       error

	// Failures is the number of times that the handler has failed on this key.
	Failures int

	// RetryAfter is the least time to wait before a retry: what the handler asked
	// for, or the time left on the lease that made the message Busy.
	RetryAfter time.Duration

	// Duration is how long its lane spent on the message. The first message of a
	// group has the time of the whole group.
	Duration time.Duration

	// DeadLettered means that the dead-letter queue confirmed a Rejected message.
	DeadLettered bool

	// Unrecorded means that the effect happened but the store is not known to
	// say so. The message is acknowledged; another copy could repeat the effect.
	Unrecorded bool
}

// Ack reports whether the message may be removed from its queue.
func (r Result) Ack() bool {
	return r.Outcome == Processed || r.Outcome == Duplicate || r.Outcome == Ignored || r.DeadLettered
}

func rejection(reason Reason, err error) Result {
	return Result{Outcome: Rejected, Reason: reason, Err: err}
}
