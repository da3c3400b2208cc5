package deduptest_test

import (
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

func TestStoreConforms(t *testing.T) {
	store := new(deduptest.Store)
	deduptest.TestTxStore(t, store, func(_ context.Context, tx *deduptest.Tx, key string, n int64) error {
		tx.Add(key, n)
		return nil
	}, store.Value)
}

func TestTheClockExpiresRecords(t *testing.T) {
	var clock deduptest.Clock
	cfg := settings
	cfg.Now, cfg.Retention = clock.Now, time.Hour
	c, err := dedup.New(cfg, dedup.Leased(new(deduptest.Store), func(context.Context, message) error { return nil }))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for range 3 {
		got = append(got, deduptest.Outcomes(c.Process(t.Context(), deduptest.Batch(`{"id":1}`)))...)
		clock.Advance(40 * time.Minute)
	}
	if want := []string{"processed", "duplicate", "processed"}; !slices.Equal(got, want) {
		t.Errorf("outcomes are %q, want %q", got, want)
	}
}

func TestBuiltEventsAreOpenedLikeRealOnes(t *testing.T) {
	var got []string
	c, err := dedup.New(dedup.Config{Name: "n", Key: dedup.Field("key")}, dedup.Repeatable(func(_ context.Context, m dedup.Message[sqsqueue.S3Object]) error {
		got = append(got, m.Group+":"+m.Body.Key)
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	h, err := sqsqueue.NewHandler(c, sqsqueue.Config{AWS: aws.Config{Region: "us-east-1", BaseEndpoint: aws.String("http://127.0.0.1:1")}, Metrics: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	response, err := h.Handle(t.Context(), deduptest.FIFOEvent("g",
		`{"key":"bare"}`, deduptest.SNS(deduptest.EventBridge(`{"key":"wrapped"}`)), deduptest.S3Notice("b", "a/café 1+1", "01")))
	if want := []string{"g:bare", "g:wrapped", "g:a/café 1+1"}; err != nil || len(response.BatchItemFailures) > 0 || !slices.Equal(got, want) {
		t.Errorf("handled %q with %v, %v; want %q", got, response, err, want)
	}
}

func TestMessageHasTheKeyThatAHandlerGets(t *testing.T) {
	const payload = `{"id":"o-1","cents":100}`
	cfg := dedup.Config{Name: "n", Key: dedup.Field("id").And(dedup.Kind())}
	var want message
	h := handlerOf(t, cfg, func(_ context.Context, m message) error { want = m; return nil })
	if _, err := h.Handle(t.Context(), deduptest.SQSEvent(deduptest.EventBridgeOfKind("Paid", payload))); err != nil {
		t.Fatal(err)
	}
	got := deduptest.Message[struct{ Cents int64 }](t, cfg, payload, func(d *dedup.Delivery) { d.Kind = "Paid" })
	if want.Kind != "Paid" || got.Body.Cents != 100 || got.IdempotencyKey() != want.IdempotencyKey() {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyTheSameValueIsARedelivery(t *testing.T) {
	runs := 0
	ignore := func(context.Context, message) error { runs++; return dedup.ErrIgnore }
	c, err := dedup.New(settings, dedup.Leased(new(deduptest.Store), ignore))
	if err != nil {
		t.Fatal(err)
	}
	h := handlerOf(t, settings, ignore)
	for i := range 2 {
		batch := deduptest.OrderedBatch(`{"id":1}`)
		event := deduptest.FIFOEvent("g", `{"id":1}`)
		for range 2 {
			c.Process(t.Context(), batch)
			if _, err := h.Handle(t.Context(), event); err != nil {
				t.Fatal(err)
			}
		}
		if want := 2 * (i + 1); runs != want {
			t.Errorf("the handler has run %d times, want %d", runs, want)
		}
	}
}

func handlerOf(t *testing.T, cfg dedup.Config, handle func(context.Context, message) error) *sqsqueue.Handler {
	t.Helper()
	c, err := dedup.New(cfg, dedup.Leased(new(deduptest.Store), handle))
	if err != nil {
		t.Fatal(err)
	}
	h, err := sqsqueue.NewHandler(c, sqsqueue.Config{AWS: aws.Config{Region: "us-east-1", BaseEndpoint: aws.String("http://127.0.0.1:1")}, Metrics: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	return h
}
