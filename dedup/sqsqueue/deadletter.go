package sqsqueue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strings"
	"sync"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// deadLetterer returns a [dedup.Batch.DeadLetter] that sends each message once,
// however many of its deliveries are rejected.
func (h *Handler) deadLetterer(source []*events.SQSMessage) func(context.Context, int, dedup.Result) error {
	type identity struct{ id, body string }
	var sends, byRecord sync.Map
	return func(ctx context.Context, i int, r dedup.Result) error {
		// The lookup by record comes first, because hashing the body again for each
		// record of an S3 notice would take quadratic time.
		m := source[i]
		send, ok := byRecord.Load(m)
		if !ok {
			send, _ = sends.LoadOrStore(identity{m.MessageId, m.Body}, sync.OnceValue(func() error { return h.deadLetter(ctx, m, r) }))
			byRecord.Store(m, send)
		}
		return send.(func() error)()
	}
}

// deadLetter copies a message as it came, and adds a note where there is room.
func (h *Handler) deadLetter(ctx context.Context, m *events.SQSMessage, r dedup.Result) error {
	if a, err := arn.Parse(m.EventSourceARN); err == nil && strings.HasSuffix(h.cfg.DeadLetterURL, "/"+a.AccountID+"/"+a.Resource) {
		return errors.New("Config.DeadLetterURL is the queue that the message came from")
	}
	in := &sqs.SendMessageInput{QueueUrl: &h.cfg.DeadLetterURL, MessageBody: &m.Body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	for name, a := range m.MessageAttributes {
		v := types.MessageAttributeValue{DataType: &a.DataType, StringValue: a.StringValue}
		if isBinary(a.DataType) {
			v.StringValue = nil
			v.BinaryValue = a.BinaryValue
		}
		in.MessageAttributes[name] = v
	}
	if g := group(m); g != "" {
		in.MessageGroupId = &g
	}
	if sqsapi.IsFIFO(h.cfg.DeadLetterURL) {
		// The id must be new. SQS confirms a send under an id that it has seen, and drops it.
		in.MessageDeduplicationId = aws.String(rand.Text())
		in.MessageGroupId = aws.String(cmp.Or(group(m), "ungrouped"))
	}

	if earlier, ok := in.MessageAttributes[deadletter.Attribute]; ok || len(in.MessageAttributes) < sqsapi.MaxAttributes {
		note := deadletter.Note{
			Reason: string(r.Reason), Error: r.Err.Error(), RecordID: r.RecordID, Source: m.EventSourceARN,
			MessageID: cmp.Or(deadletter.Parse(aws.ToString(earlier.StringValue)).MessageID, m.MessageId),
		}
		noted := *in
		noted.MessageAttributes = maps.Clone(in.MessageAttributes)
		noted.MessageAttributes[deadletter.Attribute] = types.MessageAttributeValue{DataType: aws.String("String"), StringValue: aws.String(note.String())}
		// The size limit is the queue's own setting, so only SQS knows if there is room.
		_, err := h.cfg.Client.SendMessage(ctx, &noted)
		if api, ok := errors.AsType[smithy.APIError](err); !ok || api.ErrorCode() != "InvalidParameterValue" {
			return err
		}
	}
	// An earlier note stays, since it holds the message's first id.
	_, err := h.cfg.Client.SendMessage(ctx, in)
	return err
}
