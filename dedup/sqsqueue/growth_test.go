package sqsqueue_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

// amnesiac accepts every write and keeps nothing, so that the memory in use is the handler's own.
type amnesiac struct{}

func (amnesiac) Get(context.Context, []string) (map[string]dedup.Record, error) { return nil, nil }
func (amnesiac) Swap(context.Context, dedup.Write) error                        { return nil }

type step struct {
	Amount int64
	Do     string
}

func (s step) run(ctx context.Context) error {
	switch s.Do {
	case "fail":
		return errors.New("try later")
	case "panic":
		panic("on purpose")
	case "wait":
		<-ctx.Done()
		return ctx.Err()
	case "overrun":
		time.Sleep(time.Minute)
	}
	return nil
}

func stepHandler(tb testing.TB, cfg dedup.Config, queue *fakeSQS) *sqsqueue.Handler {
	tb.Helper()
	queue.hidden = map[string]int32{}
	cfg.Name, cfg.Key, cfg.Logger = "input", dedup.Field("key"), slog.New(slog.DiscardHandler)
	consumer, err := dedup.New(cfg, dedup.Leased(amnesiac{}, func(ctx context.Context, m dedup.Message[step]) error { return m.Body.run(ctx) }))
	if err != nil {
		tb.Fatal(err)
	}
	h, err := sqsqueue.NewHandler(consumer, sqsqueue.Config{Client: queue, DeadLetterURL: dlqURL, Metrics: io.Discard})
	if err != nil {
		tb.Fatal(err)
	}
	return h
}

func invoke(tb testing.TB, h *sqsqueue.Handler, event []byte) {
	tb.Helper()
	if response, err := h.Invoke(tb.Context(), event); err != nil || string(response) != `{"batchItemFailures":[]}` {
		tb.Fatalf("response %.200s, %v", response, err)
	}
}

// Up to 1 MiB the body grows, and beyond that the number of bodies.
func BenchmarkEvent(b *testing.B) {
	for _, s := range shapes() {
		for _, size := range []int{maxBody / 16, maxBody, maxEvent} {
			b.Run(fmt.Sprintf("%s/%dKiB", s.name, size>>10), func(b *testing.B) {
				var queue fakeSQS
				h, event := stepHandler(b, dedup.Config{CacheSize: -1}, &queue), s.event("k", size)
				b.SetBytes(int64(len(event)))
				b.ReportAllocs()
				for b.Loop() {
					invoke(b, h, event)
					queue.sent = nil
				}
			})
		}
	}
}

func TestAllocationGrowsLinearly(t *testing.T) {
	for _, s := range shapes() {
		perByte := func(size int) float64 {
			h, event := stepHandler(t, dedup.Config{CacheSize: -1}, &fakeSQS{}), s.event("k", size)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			invoke(t, h, event)
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc-before.TotalAlloc) / float64(len(event))
		}
		if small, large := perByte(32<<10), perByte(256<<10); large > 2*small {
			t.Errorf("%s: %.1f bytes allocated for each byte of a small event, and %.1f at 8 times the size", s.name, small, large)
		}
	}
}

func TestWarmHandlerLeaksNothing(t *testing.T) {
	// The bubble also fails the test if any goroutine outlives it.
	synctest.Test(t, func(t *testing.T) {
		var queue fakeSQS
		outcomes := map[dedup.Outcome]int{}
		h := stepHandler(t, dedup.Config{CacheSize: 100, OnResult: func(_ context.Context, r dedup.Result) { outcomes[r.Outcome]++ }}, &queue)
		run := func(from, to int) (goroutines int, heap int64) {
			for i := from; i < to; i++ {
				do := []string{`"succeed"`, `"fail"`, `"panic"`, `"wait"`, `"overrun"`, `1e999`}[i%6]
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
				if i%12 == 3 || i%12 == 4 {
					time.AfterFunc(time.Second, cancel) // these are interrupted, and the others that wait run out of time
				}
				_, err := h.Invoke(ctx, []byte(toJSON(events.SQSEvent{Records: []events.SQSMessage{
					message(fmt.Sprint("m", i), fmt.Sprintf(`{"key":%d,"do":%s}`, i, do)),
				}})))
				if cancel(); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(2 * time.Minute) // for the last handlers that overran
			synctest.Wait()
			queue.sent, queue.hidden = nil, map[string]int32{}
			runtime.GC()
			runtime.GC() // empties the pools
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return runtime.NumGoroutine(), int64(stats.HeapAlloc)
		}
		goroutines, heap := run(0, 1_000)
		goroutinesAfter, heapAfter := run(1_000, 11_000)
		runtime.KeepAlive(h)
		t.Logf("goroutines %d to %d; heap %+d bytes; %v", goroutines, goroutinesAfter, heapAfter-heap, outcomes)
		if goroutinesAfter > goroutines || heapAfter-heap > 100_000 {
			t.Error("10,000 invocations left goroutines behind, or more than 10 bytes each")
		}
		for _, o := range []dedup.Outcome{dedup.Processed, dedup.Failed, dedup.Interrupted, dedup.Rejected} {
			if outcomes[o] < 1_000 {
				t.Errorf("only %d messages were %s", outcomes[o], o)
			}
		}
	})
}
