package sqsqueue_test

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// A backlog is a run of 1,000 messages, of which one in twenty lasts until all the
// others have been handled and deleted.
type backlog struct {
	*sqs.Client
	url         string
	latency     time.Duration // added to each receive and delete
	calls       atomic.Int64
	deleted     atomic.Int64
	instantGone chan struct{}
}

const (
	backlogSize    = 1000
	backlogInstant = backlogSize * 19 / 20
)

func (l *backlog) handle(id int) {
	if id%20 == 0 {
		<-l.instantGone
	}
}

func (l *backlog) ReceiveMessage(ctx context.Context, in *sqs.ReceiveMessageInput, _ ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	l.calls.Add(1)
	time.Sleep(l.latency)
	return l.Client.ReceiveMessage(ctx, in)
}

func (l *backlog) DeleteMessageBatch(ctx context.Context, in *sqs.DeleteMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error) {
	l.calls.Add(1)
	time.Sleep(l.latency)
	out, err := l.Client.DeleteMessageBatch(ctx, in)
	if err != nil {
		return nil, err
	}
	if total := l.deleted.Add(int64(len(out.Successful))); total == backlogInstant {
		close(l.instantGone)
	}
	return out, nil
}

// startPoller uses repeatable mode, which has no store, so that the poller is what is measured.
func startPoller(b *testing.B, l *backlog) (stop func()) {
	cfg := on(l)
	cfg.QueueURL = l.url
	return startMode(b, dedup.Config{}, cfg, io.Discard, dedup.Repeatable(func(_ context.Context, m numbered) error {
		l.handle(m.Body.ID)
		return nil
	}))
}

// startPlainLoop has the poller's prefetch, receivers and batched deletes, and nothing else.
func startPlainLoop(b *testing.B, l *backlog) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	slots := sqsapi.NewSlots(100)
	finished := make(chan string, 100)
	var working, deleting sync.WaitGroup
	deleting.Go(func() {
		for first := range finished {
			receipts := sqsapi.Gather(first, finished, sqsapi.MaxEntries)
			deleting.Go(func() {
				if err := sqsapi.Delete(b.Context(), l, l.url, receipts); err != nil {
					b.Error(err)
				}
				slots.Release(len(receipts))
			})
		}
	})
	for range 5 {
		working.Go(func() {
			for n := slots.Reserve(ctx); n > 0; n = slots.Reserve(ctx) {
				messages, err := sqsapi.Receive(ctx, l, l.url, n, 30*time.Second, 20*time.Second)
				if err != nil && ctx.Err() == nil {
					b.Error(err)
				}
				slots.Release(n - len(messages))
				for _, m := range messages {
					working.Go(func() {
						var body struct{ ID int }
						if err := json.Unmarshal([]byte(*m.Body), &body); err != nil {
							b.Error(err)
						}
						l.handle(body.ID)
						finished <- *m.ReceiptHandle
					})
				}
			}
		})
	}
	return func() {
		cancel()
		working.Wait()
		close(finished)
		deleting.Wait()
	}
}

func BenchmarkOneSlowInTwenty(b *testing.B) {
	for _, latency := range []time.Duration{0, 10 * time.Millisecond} {
		b.Run("latency="+latency.String(), func(b *testing.B) { compareWithPlainLoop(b, latency) })
	}
}

// compareWithPlainLoop runs the two by turns, so that both meet the same noise.
func compareWithPlainLoop(b *testing.B, latency time.Duration) {
	measure := func(start func(*testing.B, *backlog) func(), calls *int64) time.Duration {
		client, url := filledQueue(b, backlogSize)
		l := &backlog{Client: client, url: url, latency: latency, instantGone: make(chan struct{})}
		began := time.Now()
		defer start(b, l)()
		<-l.instantGone
		*calls += l.calls.Load()
		return time.Since(began)
	}
	var plain, poller time.Duration
	var plainCalls, pollerCalls int64
	for b.Loop() {
		plain += measure(startPlainLoop, &plainCalls)
		poller += measure(startPoller, &pollerCalls)
	}
	instant := float64(b.N * backlogInstant)
	b.ReportMetric(instant/plain.Seconds(), "plain-msgs/s")
	b.ReportMetric(instant/poller.Seconds(), "poller-msgs/s")
	b.ReportMetric(float64(plainCalls)/float64(b.N), "plain-calls")
	b.ReportMetric(float64(pollerCalls)/float64(b.N), "poller-calls")
	b.ReportMetric(100*plain.Seconds()/poller.Seconds(), "%-of-plain")
}
