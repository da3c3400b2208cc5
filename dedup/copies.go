package dedup

import (
	"bytes"
	"context"
)

// copies is shared by the jobs of one batch that have the same key. They may be
// in different lanes, and take turns.
type copies struct {
	// turn holds a token while one of the jobs is being decided. It guards the
	// other fields. A lane that waits for it is waiting on a message that has
	// already started, so lanes cannot deadlock.
	turn chan struct{}

	last       *job // the last of them to be processed, if any
	lastResult Result
}

func newCopies() *copies { return &copies{turn: make(chan struct{}, 1)} }

// takeTurn reports whether it got the turn. It gives up only if it has to wait
// and ctx ends.
func (c *copies) takeTurn(ctx context.Context) bool {
	select {
	case c.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case c.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *copies) endTurn() { <-c.turn }

// decideCopy processes the job, unless an earlier copy's result answers for it.
func (l *lane) decideCopy(j *job) Result {
	c := j.copies
	if !c.takeTurn(l.batch.workCtx) {
		return Result{Outcome: Unstarted}
	}
	defer c.endTurn()
	if result, ok := c.sharedResult(j); ok {
		return result
	}
	c.lastResult = l.process(j)
	c.last = j
	return c.lastResult
}

// sharedResult returns the result that the job takes from the last copy, if any.
func (c *copies) sharedResult(j *job) (result Result, ok bool) {
	if c.last == nil || j.attempt.ownsRecord() {
		return Result{}, false // it is the first, or it has already committed in a group
	}
	outcome := c.lastResult.Outcome
	recorded := j.route.records != nil
	sameFingerprint := c.last.attempt.fingerprint == j.attempt.fingerprint
	switch {
	case recorded && sameFingerprint && (outcome == Processed || outcome == Duplicate):
		return Result{Outcome: Duplicate}, true
	case recorded && outcome == Processed:
		return rejection(ReasonConflict, ErrConflict), true
	case !samePayload(c.last, j):
		return Result{}, false
	case outcome == Processed:
		return Result{Outcome: Duplicate}, true
	}
	return c.lastResult, true
}

// samePayload reports whether a handler would get the same payload from two
// copies. A fingerprint can tell that only if it covers the whole payload.
func samePayload(a, b *job) bool {
	if a.route.reader.hashesWholePayload {
		return a.attempt.fingerprint == b.attempt.fingerprint
	}
	return bytes.Equal(a.delivery.Payload, b.delivery.Payload)
}
