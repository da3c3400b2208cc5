package sqsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/sqsonce/sqsonce/internal/backoff"
)

const (
	maxBatchBytes = 256 << 10 // what every emulator takes; a larger message goes alone
	maxTries      = 5
	parallelSends = 8
)

// ErrHeldBack is the result of a message that was not tried, because an earlier
// message of its group or a whole call had failed.
var ErrHeldBack = errors.New("not sent, as an earlier message failed")

// ErrRefused marks the failure of one message in a call that otherwise worked.
var ErrRefused = errors.New("the queue refused the message")

// Client is the part of *sqs.Client that Send uses.
type Client interface {
	SendMessageBatch(context.Context, *sqs.SendMessageBatchInput, ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error)
}

// Send sends messages to a queue, and returns an error for each: nil only if
// SQS confirmed it. Entries that fail through no fault of their own are tried
// again. progress, unless nil, is told how many have been confirmed so far.
//
// On a FIFO queue a call carries one message of each group. An entry can fail
// while its neighbour succeeds, so two in one call could change places.
func Send(ctx context.Context, client Client, queueURL string, messages []Message, progress func(sent int)) []error {
	errs := slices.Repeat([]error{ErrHeldBack}, len(messages))
	lines := lineUp(messages, IsFIFO(queueURL))
	for sent := 0; len(lines) > 0; {
		n := min(len(lines), MaxEntries*parallelSends)
		heads := make([]int, n)
		for i := range heads {
			heads[i] = lines[i][0]
		}
		var g errgroup.Group
		for _, batch := range batches(messages, heads, maxBatchBytes) {
			g.Go(func() error { return sendBatch(ctx, client, queueURL, messages, batch, errs) })
		}
		if g.Wait() != nil {
			break // the queue is missing, forbidden or out of reach
		}
		for _, line := range lines[:n] {
			if errs[line[0]] == nil {
				sent++
				if len(line) > 1 {
					lines = append(lines, line[1:])
				}
			}
		}
		lines = lines[n:]
		if progress != nil {
			progress(sent)
		}
	}
	return errs
}

// SendInOrder sends messages in full batches, one call at a time, so that an
// emulator queues them in the order given even on a standard queue. After each
// call, it passes sent the ids that the queue gave to the messages it accepted.
//
// Unlike Send, it retries nothing and stops at the first failure. If the error
// is ErrRefused, refused is the index of the message that the queue refused.
func SendInOrder(ctx context.Context, client Client, queueURL string, messages []Message, sent func(ids []string)) (refused int, err error) {
	indexes := make([]int, len(messages))
	for i := range indexes {
		indexes[i] = i
	}
	for _, batch := range batches(messages, indexes, MaxSize) {
		out, err := client.SendMessageBatch(ctx, sendInput(queueURL, messages, batch), InRegionOf(queueURL))
		if err != nil {
			return 0, err
		}
		var ids []string
		for _, e := range out.Successful {
			ids = append(ids, aws.ToString(e.MessageId))
		}
		sent(ids)
		for _, i := range batch {
			for _, f := range out.Failed {
				if aws.ToString(f.Id) == strconv.Itoa(i) {
					return i, refusal(f)
				}
			}
		}
	}
	return 0, nil
}

// lineUp divides the indexes of messages into lines, each of which must be sent in
// order. A FIFO queue has one line for each group. On a standard queue, every message
// has its own line.
func lineUp(messages []Message, fifo bool) (lines [][]int) {
	byGroup := map[string]int{}
	for i, m := range messages {
		if at, ok := byGroup[m.Group]; ok && fifo {
			lines[at] = append(lines[at], i)
		} else {
			byGroup[m.Group] = len(lines)
			lines = append(lines, []int{i})
		}
	}
	return lines
}

// batches divides the messages at indexes into calls of at most MaxEntries
// messages and maxBytes bytes. A message larger than maxBytes gets a call of its own.
func batches(messages []Message, indexes []int, maxBytes int) (all [][]int) {
	size := 0
	for _, i := range indexes {
		size += messages[i].Size()
		if len(all) == 0 || size > maxBytes || len(all[len(all)-1]) == MaxEntries {
			all = append(all, nil)
			size = messages[i].Size()
		}
		all[len(all)-1] = append(all[len(all)-1], i)
	}
	return all
}

func sendInput(queueURL string, messages []Message, batch []int) *sqs.SendMessageBatchInput {
	in := &sqs.SendMessageBatchInput{QueueUrl: &queueURL}
	for _, i := range batch {
		in.Entries = append(in.Entries, messages[i].entry(strconv.Itoa(i)))
	}
	return in
}

// sendBatch fills in errs for a batch. It returns an error if a whole call failed.
func sendBatch(ctx context.Context, client Client, queueURL string, messages []Message, batch []int, errs []error) error {
	for try := 1; ; try++ {
		out, err := client.SendMessageBatch(ctx, sendInput(queueURL, messages, batch), InRegionOf(queueURL))
		var again []int
		for _, i := range batch {
			retry := false
			errs[i] = err
			if err == nil {
				retry, errs[i] = verdict(out, strconv.Itoa(i))
			}
			if retry {
				again = append(again, i)
			}
		}
		pause := backoff.Policy{Base: 50 * time.Millisecond, Max: time.Second}
		batch = again
		if len(batch) == 0 || try == maxTries || !pause.Wait(ctx, try, queueURL) {
			return err
		}
	}
}

// verdict returns the result of one entry, and whether to try it again. An entry
// counts as sent only if SQS lists it as successful.
func verdict(out *sqs.SendMessageBatchOutput, id string) (retry bool, err error) {
	for _, f := range out.Failed {
		if aws.ToString(f.Id) == id {
			return !f.SenderFault, refusal(f)
		}
	}
	if slices.ContainsFunc(out.Successful, func(s types.SendMessageBatchResultEntry) bool { return aws.ToString(s.Id) == id }) {
		return false, nil
	}
	return true, errors.New("the queue did not confirm the message")
}

func refusal(f types.BatchResultErrorEntry) error {
	return fmt.Errorf("%w: %s: %s", ErrRefused, aws.ToString(f.Code), aws.ToString(f.Message))
}

func (m Message) entry(id string) types.SendMessageBatchRequestEntry {
	e := types.SendMessageBatchRequestEntry{Id: &id, MessageBody: &m.Body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	e.MessageSystemAttributes = TraceAttributes(m.TraceHeader)
	if m.Group != "" {
		e.MessageGroupId = &m.Group
	}
	if m.DeduplicationID != "" {
		e.MessageDeduplicationId = &m.DeduplicationID
	}
	for name, a := range m.Attributes {
		v := types.MessageAttributeValue{DataType: &a.DataType, BinaryValue: a.BinaryValue}
		if a.StringValue != "" {
			v.StringValue = &a.StringValue
			v.BinaryValue = nil
		}
		e.MessageAttributes[name] = v
	}
	return e
}
