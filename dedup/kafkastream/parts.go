package kafkastream

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/stream"
)

// maxHeldParts bounds memory. No letter has more parts than this.
const maxHeldParts = 1000

// heldParts has the parts of letters that are not yet whole.
type heldParts map[letterID][]heldPart

type letterID struct {
	hash  string
	count int
}

type heldPart struct {
	stream.Part
	message types.Message
	came    time.Time
}

// add holds a part. If that makes its letter whole, it gives up one of each part, in
// order. It keeps any repeats, which belong to another copy of the letter.
func (h heldParts) add(part stream.Part, m types.Message) (parts []stream.Part, messages []types.Message) {
	id := letterID{part.Of, part.Count}
	again := slices.IndexFunc(h[id], func(p heldPart) bool { return aws.ToString(p.message.MessageId) == aws.ToString(m.MessageId) })
	if again >= 0 {
		h[id][again].message = m // only its newest receipt is good
		return nil, nil
	}
	h[id] = append(h[id], heldPart{part, m, time.Now()})

	rest := slices.Clone(h[id])
	for number := 1; number <= id.count; number++ {
		i := slices.IndexFunc(rest, func(p heldPart) bool { return p.Number == number })
		if i < 0 {
			return nil, nil
		}
		parts = append(parts, rest[i].Part)
		messages = append(messages, rest[i].message)
		rest = slices.Delete(rest, i, i+1)
	}
	h[id] = rest
	if len(rest) == 0 {
		delete(h, id)
	}
	return parts, messages
}

// takeStale gives up the letter that has gone longest without a new part, if too many parts
// are held, or if the queue is empty and it has waited enough. It also returns how many
// parts that letter should have had.
func (h heldParts) takeStale(queueIsEmpty bool, patience time.Duration) (messages []types.Message, count int) {
	var (
		held    int
		stalest letterID
		since   time.Time
	)
	for id, parts := range h {
		held += len(parts)
		if last := parts[len(parts)-1].came; since.IsZero() || last.Before(since) {
			stalest = id
			since = last
		}
	}
	if held <= maxHeldParts && (!queueIsEmpty || time.Since(since) < patience) {
		return nil, 0
	}
	for _, p := range h[stalest] {
		messages = append(messages, p.message)
	}
	delete(h, stalest)
	return messages, stalest.count
}
