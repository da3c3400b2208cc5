package local

import (
	"context"
	"slices"
	"sync"

	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// fifoOrder repairs the order of redelivered FIFO messages.
//
// kumo locks a group properly, but when visibility ends it puts the messages back at the head of the queue
// in random order. Sorting by sequence number mends that, unless several groups came back at once and the
// receive had no room for them all. A group with a gap is then held back and released on its own,
// which costs its messages one more receive. On a correct emulator there is never a gap.
type fifoOrder struct {
	mu      sync.Mutex
	pending map[string][]string // by group, the ids delivered and not acknowledged, in order
	held    [][]record          // groups with a gap, still in flight
}

func (r *Runner) receiveInOrder(ctx context.Context) ([]record, error) {
	o := &r.order
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.held) > 0 {
		if err := r.setVisibility(ctx, o.held[0], 0); err != nil {
			return nil, err
		}
		o.held = o.held[1:]
	}
	records, err := r.receive(ctx, r.QueueURL, r.cfg.BatchSize)
	if err != nil {
		return nil, err
	}
	return o.admit(records, len(records) == r.cfg.BatchSize), nil
}

// admit sorts one receive's records, and returns those that can be delivered now. o.mu is held.
func (o *fifoOrder) admit(records []record, full bool) []record {
	slices.SortStableFunc(records, func(a, b record) int {
		return sqsapi.CompareSequence(a.Attributes["SequenceNumber"], b.Attributes["SequenceNumber"])
	})
	groups := map[string][]record{}
	reachedNew := false
	for _, m := range records {
		groups[m.group()] = append(groups[m.group()], m)
		reachedNew = reachedNew || m.Attributes["ApproximateReceiveCount"] == "1"
	}
	// In any other receive, a message that is missing has left the queue: dead-lettered, or deleted by the function.
	mayBeCut := full && !reachedNew && len(groups) > 1

	if o.pending == nil {
		o.pending = map[string][]string{}
	}
	for name, group := range groups {
		ids, pending := mapSlice(group, func(m record) string { return m.MessageID }), o.pending[name]
		shared := min(len(ids), len(pending))
		switch gap := !slices.Equal(ids[:shared], pending[:shared]); {
		case gap && mayBeCut:
			o.held = append(o.held, group)
			records = slices.DeleteFunc(records, func(m record) bool { return m.group() == name })
		case gap:
			o.pending[name] = ids
		default:
			o.pending[name] = append(ids, pending[shared:]...)
		}
	}
	return records
}

// forget is called before the messages are deleted, since deleting them unlocks their groups.
func (o *fifoOrder) forget(done []record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range done {
		if rest := slices.DeleteFunc(o.pending[m.group()], func(id string) bool { return id == m.MessageID }); len(rest) > 0 {
			o.pending[m.group()] = rest
		} else {
			delete(o.pending, m.group())
		}
	}
}
