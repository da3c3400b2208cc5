package sqsqueue_test

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

const traceHeader = "Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1"

func TestADeadLetterKeepsItsTraceHeader(t *testing.T) {
	m := message("1", "poison")
	m.Attributes["AWSTraceHeader"] = traceHeader
	r := newRig(t, dedup.MessageID(), sqsqueue.Config{DeadLetterURL: dlqURL})
	r.expect(t.Context(), "permanent", "", m)
	if got := aws.ToString(r.sqs.sent[0].MessageSystemAttributes["AWSTraceHeader"].StringValue); got != traceHeader {
		t.Errorf("the letter has the header %q", got)
	}
}

// A lastEntry accepts a batch of one message, and keeps it.
type lastEntry types.SendMessageBatchRequestEntry

func (e *lastEntry) SendMessageBatch(_ context.Context, in *sqs.SendMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error) {
	*e = lastEntry(in.Entries[0])
	return &sqs.SendMessageBatchOutput{Successful: []types.SendMessageBatchResultEntry{{Id: e.Id}}}, nil
}

func TestTheProducerSendsAWellFormedTraceHeader(t *testing.T) {
	for header, want := range map[string]string{traceHeader: traceHeader, "": "", "Root=nonsense": "", traceHeader + "\x00": ""} {
		var sent lastEntry
		err := sqsqueue.NewProducerFromClient(&sent).Send(t.Context(), dedup.Outgoing{Queue: account + "orders", Body: "x", TraceHeader: header})
		if got := aws.ToString(sent.MessageSystemAttributes["AWSTraceHeader"].StringValue); err != nil || got != want {
			t.Errorf("%q was sent as %q, %v", header, got, err)
		}
	}
}
