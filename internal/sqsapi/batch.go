package sqsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
)

// MaxEntries is SQS's limit on the messages in one call.
const MaxEntries = 10

// parallelCalls is the most calls that Delete or Hide makes at once.
const parallelCalls = 32

// ErrEntries means that every call succeeded, but some entries did not.
var ErrEntries = errors.New("entries failed")

// IgnoreEntries lets single entries fail. A receipt handle goes stale when its message
// is deleted or its visibility runs out, and Lambda's own poller carries on in both cases.
func IgnoreEntries(err error) error {
	if errors.Is(err, ErrEntries) {
		return nil
	}
	return err
}

// The parts of *sqs.Client that each function uses.
type (
	receiver interface {
		ReceiveMessage(context.Context, *sqs.ReceiveMessageInput, ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error)
	}
	deleter interface {
		DeleteMessageBatch(context.Context, *sqs.DeleteMessageBatchInput, ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error)
	}
	hider interface {
		ChangeMessageVisibilityBatch(context.Context, *sqs.ChangeMessageVisibilityBatchInput, ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error)
	}
)

// Receive asks for up to n messages, with all their attributes. A visibility of
// zero is the queue's own.
func Receive(ctx context.Context, client receiver, url string, n int, visibility, wait time.Duration) ([]types.Message, error) {
	out, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    &url,
		MaxNumberOfMessages:         int32(n),
		VisibilityTimeout:           seconds(visibility),
		WaitTimeSeconds:             seconds(wait),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	}, InRegionOf(url))
	if err != nil {
		return nil, fmt.Errorf("receive from %s: %w", url, err)
	}
	return out.Messages, nil
}

// Delete removes the messages that have these receipt handles.
func Delete(ctx context.Context, client deleter, url string, receipts []string) error {
	return inCalls(ctx, "delete from "+url, receipts, func(chunk []string) ([]types.BatchResultErrorEntry, error) {
		out, err := client.DeleteMessageBatch(ctx, deleteInput(url, chunk), InRegionOf(url))
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}

// DeleteBatch removes up to MaxEntries messages in one call. For each receipt
// handle, it reports whether SQS confirmed the deletion.
func DeleteBatch(ctx context.Context, client deleter, url string, receipts []string) ([]bool, error) {
	out, err := client.DeleteMessageBatch(ctx, deleteInput(url, receipts), InRegionOf(url))
	if err != nil {
		return nil, err
	}
	confirmed := make([]bool, len(receipts))
	for i := range receipts {
		confirmed[i] = slices.ContainsFunc(out.Successful, func(e types.DeleteMessageBatchResultEntry) bool {
			return aws.ToString(e.Id) == strconv.Itoa(i)
		})
	}
	return confirmed, nil
}

func deleteInput(url string, receipts []string) *sqs.DeleteMessageBatchInput {
	in := &sqs.DeleteMessageBatchInput{QueueUrl: &url}
	for i := range receipts {
		in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: &receipts[i]})
	}
	return in
}

// A Hiding keeps one message invisible for a time from now, rounded up to seconds.
type Hiding struct {
	Receipt string
	For     time.Duration
}

// Hide sets the messages' visibility timeouts.
func Hide(ctx context.Context, client hider, url string, hidings []Hiding) error {
	return inCalls(ctx, "change visibility on "+url, hidings, func(chunk []Hiding) ([]types.BatchResultErrorEntry, error) {
		in := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &url}
		for i, h := range chunk {
			in.Entries = append(in.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
				Id: new(strconv.Itoa(i)), ReceiptHandle: &h.Receipt, VisibilityTimeout: seconds(h.For),
			})
		}
		out, err := client.ChangeMessageVisibilityBatch(ctx, in, InRegionOf(url))
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}

// inCalls passes the entries to call, MaxEntries at a time, and carries on if a call
// fails. It returns the first failed call's error. If every call worked but some
// entries failed, it returns ErrEntries.
func inCalls[E any](ctx context.Context, doing string, all []E, call func([]E) ([]types.BatchResultErrorEntry, error)) error {
	var (
		g      errgroup.Group
		mu     sync.Mutex
		failed []types.BatchResultErrorEntry
	)
	g.SetLimit(parallelCalls)
	for chunk := range slices.Chunk(all, MaxEntries) {
		g.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			entries, err := call(chunk)
			mu.Lock()
			defer mu.Unlock()
			failed = append(failed, entries...)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	if len(failed) > 0 {
		return fmt.Errorf("%s: %d of %d %w: %s", doing, len(failed), len(all), ErrEntries, aws.ToString(failed[0].Code))
	}
	return nil
}

func seconds(d time.Duration) int32 { return int32((d + time.Second - 1) / time.Second) }
