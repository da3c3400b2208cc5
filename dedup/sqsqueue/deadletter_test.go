package sqsqueue_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func note(attributes map[string]types.MessageAttributeValue) deadletter.Note {
	return deadletter.Parse(aws.ToString(attributes[deadletter.Attribute].StringValue))
}

// redriven is a dead letter as it comes back, under a new id.
func redriven(id string, sent *sqs.SendMessageInput) events.SQSMessage {
	m := message(id, *sent.MessageBody)
	m.MessageAttributes = map[string]events.SQSMessageAttribute{}
	for name, a := range sent.MessageAttributes {
		m.MessageAttributes[name] = attribute(*a.DataType, aws.ToString(a.StringValue))
	}
	return m
}

func TestDeadLetterIsAnExactCopy(t *testing.T) {
	cfg := awstest.Config(t)
	for _, isFIFO := range []bool{false, true} {
		for _, count := range []int{9, 10} {
			t.Run(fmt.Sprintf("fifo=%v, %d attributes", isFIFO, count), func(t *testing.T) {
				m := message("m", " "+sns("s", `{"id": "poison", "n": 1.0}`, `,"Subject":"<é😀> \u00e9"`)+"\r\n\t")
				if isFIFO {
					m = fifo("m", "A", m.Body)
				}
				m.MessageAttributes = map[string]events.SQSMessageAttribute{"n": attribute("Number", "42.50"), "b": attribute("Binary.gzip", "\x00\xff")}
				for i := len(m.MessageAttributes); i < count; i++ {
					m.MessageAttributes[fmt.Sprint("s", i)] = attribute("String.label", " é ")
				}
				url := awstest.Queue(t, cfg, isFIFO)
				newRig(t, dedup.Field("id"), sqsqueue.Config{AWS: cfg, DeadLetterURL: url}).expect(t.Context(), "permanent", "", m)

				got := receive(t, cfg, url)
				if *got.Body != m.Body || len(got.MessageAttributes) != 10 {
					t.Errorf("got %q, with %d attributes", *got.Body, len(got.MessageAttributes))
				}
				for name, want := range m.MessageAttributes {
					a := got.MessageAttributes[name]
					if aws.ToString(a.DataType) != want.DataType || aws.ToString(a.StringValue) != aws.ToString(want.StringValue) || !bytes.Equal(a.BinaryValue, want.BinaryValue) {
						t.Errorf("attribute %s is %s", name, toJSON(a))
					}
				}
				var want deadletter.Note
				if count < 10 {
					want = deadletter.Note{Reason: "permanent", Error: "never", MessageID: "m", RecordID: "orders#poison", Source: m.EventSourceARN}
				}
				if got := note(got.MessageAttributes); got != want {
					t.Errorf("the note is %+v, want %+v", got, want)
				}
			})
		}
	}
}

func TestFIFODeadLetters(t *testing.T) {
	r := newRig(t, dedup.BodyHash(), sqsqueue.Config{DeadLetterURL: dlqURL + ".fifo"})
	m := fifo("a1", "A", "poison")
	m.Attributes["MessageDeduplicationId"] = "producer's"
	r.expect(t.Context(), "permanent processed", "", m, fifo("a2", "A", "next"))
	m.MessageId = "a1, redriven"
	r.expect(t.Context(), "permanent", "", m)
	r.expect(t.Context(), "permanent", "", fifo("x", "", "poison"))
	ids := map[string]bool{"": true, "producer's": true}
	for i, group := range []string{"A", "A", "ungrouped"} {
		sent := r.sqs.sent[i]
		if id := aws.ToString(sent.MessageDeduplicationId); ids[id] || aws.ToString(sent.MessageGroupId) != group {
			t.Errorf("send %d: %s", i, toJSON(sent))
		}
		ids[aws.ToString(sent.MessageDeduplicationId)] = true
	}
}

func TestDeniedDeadLetterIsNotAcknowledged(t *testing.T) {
	r := newRig(t, dedup.BodyHash(), sqsqueue.Config{DeadLetterURL: dlqURL + ".fifo"})
	r.sqs.refuseSend = func(*sqs.SendMessageInput) error { return &smithy.GenericAPIError{Code: "AccessDenied"} }
	r.expect(t.Context(), "permanent unstarted processed", "a1 a2", fifo("a1", "A", "poison"), fifo("a2", "A", "2"), fifo("b1", "B", "3"))
	if err := r.results[0].Err; !strings.Contains(err.Error(), "AccessDenied") || !strings.Contains(r.metrics.String(), `"DeadLettered":0`) {
		t.Errorf("error %v, metrics %s", err, &r.metrics)
	}
}

func TestMissingDeadLetterQueueLosesNothing(t *testing.T) {
	cfg := awstest.Config(t)
	r := newRig(t, dedup.BodyHash(), sqsqueue.Config{AWS: cfg, DeadLetterURL: awstest.Queue(t, cfg, false) + "-gone"})
	r.expect(t.Context(), "permanent", "1", message("1", "poison"))
}

func TestSourceQueueIsNoDeadLetterQueue(t *testing.T) {
	r := newRig(t, dedup.BodyHash(), sqsqueue.Config{DeadLetterURL: account + "orders"})
	if r.expect(t.Context(), "permanent", "1", message("1", "poison")); len(r.sqs.sent) != 0 || !strings.Contains(r.results[0].Err.Error(), "DeadLetterURL") {
		t.Errorf("%d sends; %v", len(r.sqs.sent), r.results[0].Err)
	}
}

func TestAMessageIsDeadLetteredOnce(t *testing.T) {
	r := newRig(t, dedup.EnvelopeID(), sqsqueue.Config{DeadLetterURL: dlqURL})
	m := message("1", s3(s3Record("poison", "01"), s3Record("poison", "02")))
	r.expect(t.Context(), strings.Repeat("permanent ", 6), "", m, m, message("2", m.Body))
	if len(r.sqs.sent) != 2 || r.sqs.sent[0].MessageDeduplicationId != nil {
		t.Errorf("sent %s", toJSON(r.sqs.sent))
	}
}

func TestRedriveUnderANewID(t *testing.T) {
	r := newRig(t, dedup.Field("id"), sqsqueue.Config{})
	r.expect(t.Context(), "processed", "", message("1", `{"id":"a"}`))
	r.expect(t.Context(), "duplicate", "", message("2", `{"id":"a"}`))

	// The note carries the first id through every redrive.
	r = newRig(t, dedup.MessageID(), sqsqueue.Config{DeadLetterURL: dlqURL})
	r.expect(t.Context(), "permanent", "", message("first", "poison"))
	r.expect(t.Context(), "permanent", "", redriven("second", r.sqs.sent[0]))
	mended := redriven("third", r.sqs.sent[1])
	mended.Body = "mended"
	r.expect(t.Context(), "processed", "", mended)
	if r.results[0].RecordID != "orders#first" || len(r.ran[0].Attributes) != 0 {
		t.Errorf("ran under %s, with %v", r.results[0].RecordID, r.ran[0].Attributes)
	}
}

func TestNoRoomForTheNote(t *testing.T) {
	r := newRig(t, dedup.MessageID(), sqsqueue.Config{DeadLetterURL: dlqURL})
	r.sqs.refuseSend = func(in *sqs.SendMessageInput) error {
		if note(in.MessageAttributes).Reason != "" {
			return &smithy.GenericAPIError{Code: "InvalidParameterValue", Message: "too long"}
		}
		return nil
	}
	m := message("1", "poison")
	r.expect(t.Context(), "permanent", "", m)
	m.MessageAttributes = map[string]events.SQSMessageAttribute{deadletter.Attribute: attribute("String", `{"message_id":"first"}`)}
	r.expect(t.Context(), "permanent", "", m)
	if sent := r.sqs.sent; len(sent) != 2 || note(sent[0].MessageAttributes).MessageID != "1" || note(sent[1].MessageAttributes).MessageID != "first" {
		t.Errorf("sent %s", toJSON(sent))
	}
}
