package emulator

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// FIFOOrder receives from one FIFO queue, and repairs the order of redelivered messages.
// Its zero value is ready to use, and its methods may be called concurrently.
//
// kumo locks a group properly, but when visibility ends it puts the messages back at the head of the queue
// in random order. Sorting by sequence number mends that, unless several groups came back at once and the
// receive had no room for them all. A group with a gap is then held back and released on its own,
// which costs its messages one more receive. On a correct emulator there is never a gap.
type FIFOOrder struct {
	mu      sync.Mutex
	pending map[string][]string // by group, the ids delivered and not acknowledged, in order
	held    [][]types.Message   // groups with a gap, still in flight
}

// Receive returns up to n messages, with those of each group in order. It first
// releases one group that was held back, if there is one.
func (o *FIFOOrder) Receive(ctx context.Context, client *sqs.Client, url string, n int) ([]types.Message, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.held) > 0 {
		var releases []sqsapi.Hiding
		for _, m := range o.held[0] {
			releases = append(releases, sqsapi.Hiding{Receipt: aws.ToString(m.ReceiptHandle), For: 0})
		}
		if err := sqsapi.IgnoreEntries(sqsapi.Hide(ctx, client, url, releases)); err != nil {
			return nil, err
		}
		o.held = o.held[1:]
	}
	messages, err := sqsapi.Receive(ctx, client, url, n, 0, 0)
	if err != nil {
		return nil, err
	}
	return o.admit(messages, len(messages) == n), nil
}

// admit sorts the messages of one receive, and returns those that can be delivered now.
// full says that the receive returned as many as it asked for. The caller holds o.mu.
func (o *FIFOOrder) admit(messages []types.Message, full bool) []types.Message {
	slices.SortStableFunc(messages, func(a, b types.Message) int {
		return sqsapi.CompareSequence(a.Attributes["SequenceNumber"], b.Attributes["SequenceNumber"])
	})
	groups := map[string][]types.Message{}
	reachedNew := false
	for _, m := range messages {
		groups[groupOf(m)] = append(groups[groupOf(m)], m)
		reachedNew = reachedNew || m.Attributes["ApproximateReceiveCount"] == "1"
	}
	// Only a full receive of redeliveries from several groups can have left a message behind. In any
	// other receive, a missing message has left the queue: it was dead-lettered, or the function deleted it.
	mayBeCut := full && !reachedNew && len(groups) > 1

	if o.pending == nil {
		o.pending = map[string][]string{}
	}
	for name, group := range groups {
		ids := idsOf(group)
		pending := o.pending[name]
		shared := min(len(ids), len(pending))
		switch gap := !slices.Equal(ids[:shared], pending[:shared]); {
		case gap && mayBeCut:
			o.held = append(o.held, group)
			messages = slices.DeleteFunc(messages, func(m types.Message) bool { return groupOf(m) == name })
		case gap:
			o.pending[name] = ids
		default:
			o.pending[name] = append(ids, pending[shared:]...)
		}
	}
	return messages
}

// Forget stops expecting these messages to come back. Call it before deleting
// them, since deleting them unlocks their groups.
func (o *FIFOOrder) Forget(done []types.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range done {
		group := groupOf(m)
		rest := slices.DeleteFunc(o.pending[group], func(id string) bool { return id == aws.ToString(m.MessageId) })
		if len(rest) > 0 {
			o.pending[group] = rest
		} else {
			delete(o.pending, group)
		}
	}
}

func groupOf(m types.Message) string { return m.Attributes["MessageGroupId"] }

func idsOf(messages []types.Message) []string {
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = aws.ToString(m.MessageId)
	}
	return ids
}
