package stream

import (
	"context"
	"crypto/rand"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// DeadLetter sends a record to the dead-letter queue, with the result that put it there.
func (r *Runner) DeadLetter(ctx context.Context, record *Record, result dedup.Result) error {
	note := deadletter.Note{
		Reason: string(result.Reason), MessageID: record.ID, RecordID: result.RecordID, StepID: result.StepID, Source: record.Stream,
	}
	if result.Err != nil {
		note.Error = result.Err.Error()
	}
	if invocation, ok := lambdacontext.FromContext(ctx); ok {
		note.Function = invocation.InvokedFunctionArn
	}
	attributes := map[string]types.MessageAttributeValue{
		deadletter.Attribute: {DataType: aws.String("String"), StringValue: aws.String(note.String())},
	}
	for _, body := range LetterBodies(record) {
		in := &sqs.SendMessageInput{QueueUrl: &r.cfg.DeadLetterURL, MessageBody: &body, MessageAttributes: attributes}
		if sqsapi.IsFIFO(r.cfg.DeadLetterURL) {
			in.MessageGroupId = aws.String(hash([]byte(record.Lane()))) // a key can be any bytes
			in.MessageDeduplicationId = aws.String(rand.Text())
		}
		if _, err := r.cfg.Client.SendMessage(ctx, in, sqsapi.InRegionOf(r.cfg.DeadLetterURL)); err != nil {
			return err
		}
	}
	return nil
}
