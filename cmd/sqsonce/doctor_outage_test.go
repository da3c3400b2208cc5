package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/doctor"
	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

// A timedQueue keeps messages for seven days, and remembers the last delay that was set.
type timedQueue struct {
	sqsqueue.Client
	hidden time.Duration
}

func (*timedQueue) GetQueueUrl(_ context.Context, in *sqs.GetQueueUrlInput, _ ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error) { //nolint:revive // the SDK's name
	return &sqs.GetQueueUrlOutput{QueueUrl: in.QueueName}, nil
}

func (*timedQueue) GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error) {
	return &sqs.GetQueueAttributesOutput{Attributes: map[string]string{"MessageRetentionPeriod": "604800"}}, nil
}

func (q *timedQueue) ChangeMessageVisibilityBatch(_ context.Context, in *sqs.ChangeMessageVisibilityBatchInput, _ ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error) {
	q.hidden = time.Duration(in.Entries[0].VisibilityTimeout) * time.Second
	return &sqs.ChangeMessageVisibilityBatchOutput{}, nil
}

type deniedStore struct{}

func (deniedStore) Get(context.Context, []string) (map[string]dedup.Record, error) {
	return nil, errors.New("denied")
}

func (deniedStore) Swap(context.Context, dedup.Write) error { return errors.New("denied") }

// lastTry returns the age at which the real handler rejects a message, or gets it for the last time.
func lastTry(t *testing.T, store dedup.Store, handlerErr error, maxReceives int) (age time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		silent := slog.New(slog.DiscardHandler)
		rejected := false
		consumer, err := dedup.New(dedup.Config{
			Name: "ship", Key: dedup.BodyHash(), Logger: silent,
			OnResult: func(_ context.Context, r dedup.Result) { rejected = r.Outcome == dedup.Rejected },
		}, dedup.Leased(store, func(context.Context, dedup.Message[int]) error { return handlerErr }))
		if err != nil {
			t.Fatal(err)
		}
		queue := &timedQueue{}
		handler, err := sqsqueue.NewHandler(consumer, sqsqueue.Config{Client: queue, RetryDelay: time.Minute, Metrics: io.Discard, Logger: silent})
		if err != nil {
			t.Fatal(err)
		}
		sent := time.Now()
		event := deduptest.SQSEvent("1")
		for n := 1; n <= maxReceives && !rejected; n++ {
			time.Sleep(queue.hidden)
			age = time.Since(sent)
			event.Records[0].Attributes = map[string]string{
				"ApproximateReceiveCount": strconv.Itoa(n), "SentTimestamp": strconv.FormatInt(sent.UnixMilli(), 10),
			}
			_, err = handler.Handle(t.Context(), event)
			if err != nil {
				t.Fatal(err)
			}
		}
	})
	return age
}

// Jitter can double a wait, so the truth is from one to two times doctor's figure.
func TestDoctorsOutagesAgreeWithTheHandler(t *testing.T) {
	for _, maxReceives := range []int{10, 25, 1000} {
		p := soundPatient()
		p.redrive(strconv.Itoa(maxReceives))
		p.env["RETRY_DELAY"] = "1m"
		p.queues["orders"]["MessageRetentionPeriod"] = "604800"
		_, out, _ := p.examine(t, "ship", "--json")
		var report doctor.Report
		err := json.Unmarshal([]byte(out), &report)
		if err != nil {
			t.Fatal(err)
		}
		said := report.Examined[0].Survives
		for kind, c := range map[string]struct {
			said doctor.Seconds
			took time.Duration
		}{
			"store":    {said.Store, lastTry(t, deniedStore{}, nil, maxReceives)},
			"deferred": {said.Deferred, lastTry(t, &deduptest.Store{}, dedup.RetryAfter(nil, 0), maxReceives)},
			"failing":  {said.Failing, lastTry(t, &deduptest.Store{}, errors.New("down"), maxReceives)},
		} {
			least := time.Duration(c.said) * time.Second
			if c.took < least || c.took > 2*least+time.Second {
				t.Errorf("%s, %d receives: doctor says %v, but the message lasted %v", kind, maxReceives, least, c.took)
			}
		}
	}
}
