package dlq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// A limitedQueue takes a consumer's dead letters into the fake, up to its size limit.
type limitedQueue struct {
	sqsqueue.Client
	fake *fake
}

func (q limitedQueue) SendMessage(_ context.Context, in *sqs.SendMessageInput, _ ...func(*sqs.Options)) (*sqs.SendMessageOutput, error) {
	size := len(*in.MessageBody)
	for name, a := range in.MessageAttributes {
		size += len(name) + len(*a.DataType) + len(*a.StringValue)
	}
	if size > q.fake.maxSize[q.fake.from] || len(in.MessageAttributes) > sqsapi.MaxAttributes {
		return nil, &smithy.GenericAPIError{Code: "InvalidParameterValue"}
	}
	q.fake.add(*in.MessageBody, "", in.MessageAttributes)
	return &sqs.SendMessageOutput{}, nil
}

// GetQueueUrl fails, so that the handler does not try to delay a retry.
func (limitedQueue) GetQueueUrl(context.Context, *sqs.GetQueueUrlInput, ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error) { //nolint:revive // the SDK's name
	return nil, errors.ErrUnsupported
}

// A heldMessage describes a message that is held, and then redriven.
type heldMessage struct {
	key                    dedup.Key
	suffix                 string // of the queues' names
	deadLimit, sourceLimit int
	room, attributes       int
}

// redrive reports whether the redrive moved the message. If so, it must be held again.
func (h heldMessage) redrive(t *testing.T) (moved bool) {
	t.Helper()
	f := newFake(h.suffix)
	f.maxSize = map[string]int{f.from: h.deadLimit, f.to: h.sourceLimit}
	calls := 0
	var last dedup.Result
	consumer, err := dedup.New(dedup.Config{
		Name: "held", Key: h.key, HoldOnDoubt: true, Logger: slog.New(slog.DiscardHandler),
		OnResult: func(_ context.Context, r dedup.Result) { last = r },
	}, dedup.Leased(new(deduptest.Store), func(context.Context, dedup.Message[string]) error {
		calls++
		return dedup.Uncertain(errors.New("no answer"))
	}))
	equal(t, err, nil)
	handler, err := sqsqueue.NewHandler(consumer, sqsqueue.Config{
		Client: limitedQueue{fake: f}, DeadLetterURL: "http://127.0.0.1:1/000000000000/" + f.from, Metrics: io.Discard, Logger: slog.New(slog.DiscardHandler),
	})
	equal(t, err, nil)
	m := events.SQSMessage{
		MessageId: "00000000-0000-0000-0000-000000000001", Body: `"` + strings.Repeat("x", h.deadLimit-h.room-2) + `"`,
		EventSource: "aws:sqs", EventSourceARN: "arn:aws:sqs:us-east-1:000000000000:" + f.to,
		Attributes: map[string]string{}, MessageAttributes: map[string]events.SQSMessageAttribute{},
	}
	if h.suffix != "" {
		m.Attributes = map[string]string{"MessageGroupId": "g", "MessageDeduplicationId": "the-producers"}
	}
	for i := range h.attributes {
		m.MessageAttributes[fmt.Sprint("a", i)] = events.SQSMessageAttribute{DataType: "String", StringValue: new("x")}
	}
	deliver := func() {
		_, err := handler.Handle(t.Context(), events.SQSEvent{Records: []events.SQSMessage{m}})
		equal(t, err, nil)
	}
	deliver()
	deliver()
	equal(t, len(f.dead), 1)

	report := f.redrive(t, RedriveConfig{AnySource: true})
	if len(report.Moved) == 0 {
		equal(t, causes(report), []Cause{NoRoom})
		return false
	}
	m.MessageId = "00000000-0000-0000-0000-000000000002"
	if h.suffix != "" {
		m.Attributes["MessageDeduplicationId"] = *f.arrived[0].MessageDeduplicationId
	}
	for name, a := range f.arrived[0].MessageAttributes {
		m.MessageAttributes[name] = events.SQSMessageAttribute{DataType: *a.DataType, StringValue: a.StringValue}
	}
	deliver()
	if calls != 1 || last.Reason != dedup.ReasonHeld {
		t.Fatalf("with %d bytes of room, the handler ran %d times, and the result is %+v", h.room, calls, last)
	}
	return true
}

func TestAHeldMessageNearTheSizeLimitIsHeldAgainOrLeft(t *testing.T) {
	const standardIDs, fifoIDs = 66, 101 // the sizes of the attribute that holds only ids
	for name, c := range map[string]struct {
		heldMessage
		needs int
	}{
		"1 MiB":                       {heldMessage{key: dedup.MessageID(), deadLimit: 1 << 20, sourceLimit: 1 << 20}, standardIDs},
		"a smaller dead-letter queue": {heldMessage{key: dedup.MessageID(), deadLimit: 16 << 10, sourceLimit: 1 << 20}, standardIDs},
		"a deduplication id":          {heldMessage{key: dedup.DeduplicationID(), suffix: ".fifo", deadLimit: 1024, sourceLimit: 2048}, fifoIDs},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for room := range 201 {
					atAnEdge := room%50 == 0 || room == c.needs-1 || room == c.needs
					if c.deadLimit == 1<<20 && !atAnEdge {
						continue // a megabyte is slow, and the smaller limits try every size
					}
					c.room = room
					if moved := c.redrive(t); moved != (room >= c.needs) {
						t.Fatalf("with %d bytes of room, moved is %t", room, moved)
					}
				}
			})
		})
	}
}

func TestAHeldMessageWithTenAttributesIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := heldMessage{key: dedup.MessageID(), deadLimit: 16 << 10, sourceLimit: 16 << 10, room: 15 << 10, attributes: 9}
		equal(t, h.redrive(t), true)
		h.attributes = 10
		equal(t, h.redrive(t), false)
	})
}

// The first release sent a letter with no note if its whole note did not fit.
func TestOnlyARedrivePolicyVouchesForALargeLetterWithNoNote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("")
		f.maxSize[f.to] = 1 << 20
		body := strings.Repeat("x", 1<<20-200)
		f.add(body, "", nil)
		f.add(body, "", nil).Attributes["DeadLetterQueueSourceArn"] = f.to
		report := f.redrive(t, RedriveConfig{})
		equal(t, report.Left, []Move{{ID: "1", Reason: Unknown, Cause: NoRoom}})
		equal(t, report.Moved, []Move{{ID: "2", Reason: Unknown}})
	})
}
