package dedup

import (
	"cmp"
	"iter"
	"log/slog"
	"slices"
	"sync"
)

// An entry is what became of one event. A delivery holds one event, unless it is split.
type entry struct {
	index    int // in Batch.Deliveries
	result   Result
	logAttrs []slog.Attr
	route    *route // nil unless a lane may have had it
}

// An account holds a batch's results so far. The goroutine that runs the waves
// writes it, and the caller of Process may read it at any moment.
type account struct {
	mu    sync.Mutex
	ended []entry // of the waves that are over
	wave  []*job  // the one that is running
}

func (a *account) begin(wave []*job) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wave = wave
}

// end keeps the running wave's results, and lets go of its jobs.
func (a *account) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = appendEntries(a.ended, a.wave)
	a.wave = nil
}

// entries returns an entry for each event so far, and one for each delivery that no
// wave has reached, which has the result unreached. They are in the order of the batch.
func (a *account) entries(deliveries []Delivery, unreached Result) []entry {
	a.mu.Lock()
	defer a.mu.Unlock()
	entries := appendEntries(slices.Clip(a.ended), a.wave)
	reached := make([]bool, len(deliveries))
	for i := range entries {
		reached[entries[i].index] = true
	}
	for i := range deliveries {
		if !reached[i] {
			unreached.MessageID = deliveries[i].ID
			entries = append(entries, entry{index: i, result: unreached})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.index - b.index })
	return entries
}

// appendEntries may be called while lanes are still running. It reads the last job
// first, so that a job is never reported as further on than one ahead of it in its lane.
func appendEntries(entries []entry, jobs []*job) []entry {
	start := len(entries)
	entries = slices.Grow(entries, len(jobs))[:start+len(jobs)]
	for i, j := range slices.Backward(jobs) {
		entries[start+i] = j.currentEntry()
	}
	return entries
}

// byDelivery yields each delivery's index, with the result that decides its fate.
func byDelivery(entries []entry, stream bool) iter.Seq2[int, Result] {
	return func(yield func(int, Result) bool) {
		for len(entries) > 0 {
			deciding := entries[0]
			for len(entries) > 0 && entries[0].index == deciding.index {
				if outweighs(entries[0].result, deciding.result, stream) {
					deciding = entries[0]
				}
				entries = entries[1:]
			}
			if !yield(deciding.index, deciding.result) {
				return
			}
		}
	}
}

// outweighs reports whether a rather than b decides the fate of the message that holds
// both events. Between equals, the longer wait does, so that each is honoured.
func outweighs(a, b Result, stream bool) bool {
	return cmp.Or(cmp.Compare(weight(a, stream), weight(b, stream)), cmp.Compare(a.RetryAfter, b.RetryAfter)) > 0
}

// weight ranks the results of one message's events. A dead letter holds the whole
// message, so it outweighs all. Otherwise the message stays if any event must. On a
// stream it stays even after a dead letter, as a replay would run that event out of order.
func weight(r Result, stream bool) int {
	switch {
	case r.DeadLettered && !stream:
		return 7
	case r.Outcome == Unstarted:
		return 5
	case !r.Ack():
		return 6
	case r.Unrecorded:
		return 4
	case r.DeadLettered:
		return 3
	case r.Outcome == Processed:
		return 2
	case r.Outcome == Duplicate:
		return 1
	}
	return 0
}
