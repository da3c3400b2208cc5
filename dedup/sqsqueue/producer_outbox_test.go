package sqsqueue_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// slowQueues takes 20 ms over each call.
type slowQueues struct {
	mu  sync.Mutex
	got map[string][]string // by queue
}

func (q *slowQueues) SendMessageBatch(ctx context.Context, in *sqs.SendMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error) {
	select {
	case <-time.After(20 * time.Millisecond):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	out := new(sqs.SendMessageBatchOutput)
	for _, e := range in.Entries {
		q.got[*in.QueueUrl] = append(q.got[*in.QueueUrl], *e.MessageBody)
		out.Successful = append(out.Successful, types.SendMessageBatchResultEntry{Id: e.Id})
	}
	return out, nil
}

func TestALongOutboxFinishes(t *testing.T) {
	for name, c := range map[string]struct {
		queues                 []string
		group                  string
		deliveries, maxRepeats int
	}{
		"two standard queues": {[]string{outURL, outURL + "2"}, "", 1, 0},
		"one FIFO group":      {[]string{outURL + ".fifo"}, "g", 2, 100},
		"two FIFO queues":     {[]string{outURL + ".fifo", outURL + "2.fifo"}, "g", 2, 100},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var outbox []dedup.Outgoing
				want := map[string][]string{}
				for i := range 2000 {
					o := dedup.Outgoing{Queue: c.queues[i%len(c.queues)], Group: c.group, Body: strconv.Itoa(i)}
					outbox = append(outbox, o)
					want[o.Queue] = append(want[o.Queue], o.Body)
				}
				queues := &slowQueues{got: map[string][]string{}}
				emitThrough(t, queues, outbox, c.deliveries)

				repeats := 0
				for queue, bodies := range want {
					got := withoutRepeats(queues.got[queue])
					repeats += len(queues.got[queue]) - len(got)
					if c.group == "" { // a standard queue has no order
						slices.Sort(got)
						slices.Sort(bodies)
					}
					if !slices.Equal(got, bodies) {
						t.Errorf("%s got %d messages; want %d, in order", queue, len(got), len(bodies))
					}
				}
				t.Logf("%d repeats", repeats)
				if repeats > c.maxRepeats {
					t.Errorf("want at most %d", c.maxRepeats)
				}
			})
		})
	}
}

// emitThrough has one message emit an outbox, within that many deliveries of 30 s.
func emitThrough(t *testing.T, queues *slowQueues, outbox []dedup.Outgoing, deliveries int) {
	cfg := dedup.Config{Name: "fan-out", Key: dedup.Field("id"), Outbox: sqsqueue.NewProducerFromClient(queues), Logger: slog.New(slog.DiscardHandler)}
	consumer, err := dedup.New(cfg, dedup.Transactional(new(deduptest.Store), func(_ context.Context, _ *deduptest.Tx, m dedup.Message[struct{}]) error {
		var errs []error
		for _, o := range outbox {
			errs = append(errs, m.Emit(o))
		}
		return errors.Join(errs...)
	}))
	if err != nil {
		t.Fatal(err)
	}
	batch := deduptest.Batch(`{"id":1}`)
	var result dedup.Result
	for range deliveries {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		result = consumer.Process(ctx, batch)[0]
		cancel()
		batch.Deliveries[0].Receives++
		time.Sleep(time.Minute)
	}
	if !result.Ack() || result.Outcome == dedup.Rejected {
		t.Fatalf("after %d deliveries: %+v", deliveries, result)
	}
}

func withoutRepeats(bodies []string) (firsts []string) {
	seen := map[string]bool{}
	for _, body := range bodies {
		if !seen[body] {
			firsts = append(firsts, body)
		}
		seen[body] = true
	}
	return firsts
}

func TestUnsentMessagesKeepTheirOrderAcrossQueues(t *testing.T) {
	var q flakyQueue
	other := outURL + "2"
	err := sqsqueue.NewProducerFromClient(&q).Send(t.Context(), slices.Concat(
		outgoing(outURL, "", "a1"), outgoing(other, "", "b1"), outgoing(outURL, "", "bad", "a3"), outgoing(other, "", "b2"))...)
	failure, ok := errors.AsType[*sqsqueue.SendError](err)
	if !ok || !errors.Is(err, sqsapi.ErrRefused) {
		t.Fatalf("the error is %v, want a SendError with its cause", err)
	}
	var unsent []string
	for _, m := range failure.Unsent {
		unsent = append(unsent, m.Body)
	}
	if !slices.Equal(unsent, []string{"b1", "bad", "b2"}) || !slices.Equal(q.got, []string{"a1", "a3"}) {
		t.Errorf("sent %q, and left %q", q.got, unsent)
	}
}
