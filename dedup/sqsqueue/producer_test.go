package sqsqueue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

const outURL = "http://127.0.0.1:1/000000000000/out"

// flakyQueue fails an entry as often as its body says: "flaky" once, "lost"
// once and silently, "down" always, and "bad" for good.
type flakyQueue struct {
	mu    sync.Mutex
	calls int
	tries map[string]int
	got   []string
}

func (q *flakyQueue) SendMessageBatch(_ context.Context, in *sqs.SendMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.calls++; q.tries == nil {
		q.tries = map[string]int{}
	}
	out := new(sqs.SendMessageBatchOutput)
	for _, e := range in.Entries {
		body := *e.MessageBody
		switch q.tries[body]++; {
		case body == "lost" && q.tries[body] == 1:
		case body == "bad", body == "down", body == "flaky" && q.tries[body] == 1:
			out.Failed = append(out.Failed, types.BatchResultErrorEntry{Id: e.Id, Code: new("Oops"), SenderFault: body == "bad"})
		default:
			q.got, out.Successful = append(q.got, body), append(out.Successful, types.SendMessageBatchResultEntry{Id: e.Id})
		}
	}
	return out, nil
}

func outgoing(queue, group string, bodies ...string) (messages []dedup.Outgoing) {
	for _, body := range bodies {
		messages = append(messages, dedup.Outgoing{Queue: queue, Group: group, Body: body})
	}
	return messages
}

func TestProducerRetriesEntriesAndKeepsAGroupInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q flakyQueue
		fifo := outURL + ".fifo"
		err := sqsqueue.NewProducerFromClient(&q).Send(t.Context(), slices.Concat(
			outgoing(fifo, "a", "flaky", "lost", "a3"), outgoing(fifo, "b", "bad", "b2"), outgoing(fifo, "c", "down"), outgoing(outURL, "", "later"))...)
		if want := []string{"flaky", "lost", "a3"}; !slices.Equal(q.got, want) {
			t.Errorf("the queue got %q, want %q", q.got, want)
		}
		failure, ok := errors.AsType[*sqsqueue.SendError](err)
		if !ok || !strings.Contains(err.Error(), "Oops") {
			t.Fatalf("the error is %v, want a SendError with its cause", err)
		}
		var unsent []string
		for _, m := range failure.Unsent {
			if unsent = append(unsent, m.Body); m.ID == "" {
				t.Errorf("%s has no id to be resent under", m.Body)
			}
		}
		if want := []string{"bad", "b2", "down", "later"}; !slices.Equal(unsent, want) || q.tries["bad"] != 1 || q.tries["down"] != 5 {
			t.Errorf("unsent: %q after %v, want %q", unsent, q.tries, want)
		}
	})
}

func TestProducerBatchesByCountAndSize(t *testing.T) {
	var q flakyQueue
	bodies := append(slices.Repeat([]string{"small"}, 25), strings.Repeat("x", 1<<19), strings.Repeat("y", 1<<19))
	if err := sqsqueue.NewProducerFromClient(&q).Send(t.Context(), outgoing(outURL, "", bodies...)...); err != nil || q.calls != 5 || len(q.got) != 27 {
		t.Errorf("sent %d in %d calls, %v; want 27 in 5", len(q.got), q.calls, err)
	}
}

func TestProducerSendsNothingIfSQSWouldRefuseAny(t *testing.T) {
	ten := map[string]string{}
	for i := range 10 {
		ten[fmt.Sprint("a", i)] = "v"
	}
	for want, m := range map[string]dedup.Outgoing{
		"not a queue's URL": {Queue: "orders", Body: "b"},
		"needs a group":     {Queue: outURL + ".fifo", Body: "b"},
		"U+0000":            {Queue: outURL, Body: "\x00"},
		"not valid UTF-8":   {Queue: outURL, Body: "\xff"},
		"11 attributes":     {Queue: outURL, Body: "b", Attributes: ten},
	} {
		var q flakyQueue
		err := sqsqueue.NewProducerFromClient(&q).Send(t.Context(), dedup.Outgoing{Queue: outURL, Body: "fine"}, m)
		if err == nil || !strings.Contains(err.Error(), "message 2") || !strings.Contains(err.Error(), want) || q.calls > 0 {
			t.Errorf("%d calls and %v; want none, and %q", q.calls, err, want)
		}
	}
}

func TestAFIFOQueueDropsAResendButNotAnotherPayload(t *testing.T) {
	cfg := awstest.Config(t)
	m := dedup.Outgoing{Queue: awstest.Queue(t, cfg, true), Group: "g", ID: "order 1", Body: "one"}
	other := m
	other.Body = "two"
	if err := sqsqueue.NewProducer(cfg).Send(t.Context(), m, m, other); err != nil {
		t.Fatal(err)
	}
	out, err := sqs.NewFromConfig(cfg).ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &m.Queue, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range out.Messages {
		got = append(got, *m.MessageAttributes[dedup.IDAttribute].StringValue+": "+*m.Body)
	}
	if want := []string{"order 1: one", "order 1: two"}; !slices.Equal(got, want) {
		t.Errorf("received %q, want %q", got, want)
	}
}
