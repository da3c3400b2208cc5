package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/sqsbatch"
)

// Send puts messages on the queue, in order. On a FIFO queue, those without a group share one, and each gets
// a deduplication id of its own: copies are there to reach the function, and SQS must not drop them.
func (r *Runner) Send(ctx context.Context, messages []msgfile.Message) error {
	for len(messages) > 0 {
		n, size := 1, messages[0].Size()
		for ; n < min(sqsbatch.MaxEntries, len(messages)); n++ {
			if size += messages[n].Size(); size > msgfile.MaxMessageSize {
				break
			}
		}
		if err := r.sendBatch(ctx, messages[:n]); err != nil {
			return err
		}
		messages = messages[n:]
	}
	return nil
}

func (r *Runner) sendBatch(ctx context.Context, messages []msgfile.Message) error {
	entries := make([]types.SendMessageBatchRequestEntry, len(messages))
	origins := map[string]string{}
	for i, m := range messages {
		e := types.SendMessageBatchRequestEntry{
			Id:                new(strconv.Itoa(i)),
			MessageBody:       &m.Body,
			MessageAttributes: mapValues(m.Attributes, toMessageAttribute),
		}
		if r.cfg.FIFO {
			e.MessageGroupId = new(cmp.Or(m.GroupID, "default"))
			e.MessageDeduplicationId = new(rand.Text())
		} else if m.GroupID != "" {
			e.MessageGroupId = &m.GroupID
		}
		entries[i], origins[*e.Id] = e, m.Origin
	}
	out, err := r.sqs.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &r.QueueURL, Entries: entries})
	if err != nil {
		return fmt.Errorf("send messages: %w", err)
	}
	r.stats.send(mapSlice(out.Successful, func(e types.SendMessageBatchResultEntry) string { return aws.ToString(e.MessageId) }))
	if len(out.Failed) > 0 {
		f := out.Failed[0]
		return fmt.Errorf("%s: the queue refused the message: %s: %s", origins[aws.ToString(f.Id)], aws.ToString(f.Code), aws.ToString(f.Message))
	}
	return nil
}

func toMessageAttribute(a msgfile.Attribute) types.MessageAttributeValue {
	if a.StringValue != "" {
		return types.MessageAttributeValue{DataType: &a.DataType, StringValue: &a.StringValue}
	}
	return types.MessageAttributeValue{DataType: &a.DataType, BinaryValue: a.BinaryValue}
}
