package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

const (
	reserved = `{"order_id":42,"amount_cents":1999,"reserved_stock":{"sku":"widget","quantity":2}}`
	release  = `{"order_id":"42","reserved":2,"saga":"release","sku":"widget"}`
)

func testSaga(t *testing.T, store dedup.Store, sent *deduptest.Outbox, status func() int) saga {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status()) }))
	t.Cleanup(server.Close)
	p, err := newProvider(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	s, err := newSaga(p, store, sent, "inventory")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyADeclinedReservationIsReleased(t *testing.T) {
	for _, c := range []struct {
		body     string
		status   int
		outcome  string
		releases int
	}{
		{reserved, 402, "processed", 1},
		{reserved, 201, "processed", 0},
		{reserved, 400, "rejected: permanent", 0},
		{reserved, 422, "rejected: permanent", 0},
		{reserved, 503, "failed", 0},
		{`{"order_id":42,"amount_cents":1999}`, 402, "rejected: permanent", 0},
		{`{"order_id":42,"amount_cents":1999,"reserved_stock":{}}`, 201, "rejected: permanent", 0},
	} {
		store, sent := new(deduptest.Store), new(deduptest.Outbox)
		consumer, err := dedup.New(settings(), dedup.Leased(store, testSaga(t, store, sent, func() int { return c.status }).charge))
		if err != nil {
			t.Fatal(err)
		}
		got := deduptest.Outcomes(consumer.Process(t.Context(), deduptest.Batch(c.body)))[0]
		if got != c.outcome || len(sent.Sent()) != c.releases {
			t.Errorf("%d for %s: %q with releases %v; want %q with %d", c.status, c.body, got, sent.Sent(), c.outcome, c.releases)
		}
	}
}

func TestAnOrderIsChargedOrReleasedButNeverBoth(t *testing.T) {
	deduptest.Prove(t, settings(), deduptest.Batch(reserved), func(r *deduptest.Run) (dedup.Mode, func() error) {
		var calls atomic.Int64
		store, sent := r.Store(), new(deduptest.Outbox)
		s := testSaga(t, store, sent, func() int {
			if calls.Add(1) == 1 {
				return http.StatusPaymentRequired
			}
			return http.StatusCreated // the customer has topped up
		})
		mode := r.PerWorker(func() dedup.Mode {
			steps, err := dedup.NewSteps(store, dedup.StepConfig{Now: r.Now})
			if err != nil {
				t.Error(err)
			}
			return dedup.Leased(store, saga{s.provider, steps, s.sender, s.inventory}.charge)
		})
		return mode, func() error {
			releases := sent.Sent()
			if charged := calls.Load() > 1; charged == (len(releases) > 0) {
				return fmt.Errorf("charged is %t, with %d releases", charged, len(releases))
			}
			for _, o := range releases {
				if o.Queue != "inventory" || o.Body != release || o.ID == "" || o.ID != releases[0].ID {
					return fmt.Errorf("the releases are %+v; want %s under one id", releases, release)
				}
			}
			return nil
		}
	})
}

func TestABadQueueStopsStartUp(t *testing.T) {
	_, err := newSaga(provider{}, new(deduptest.Store), sqsqueue.NewProducerFromClient(nil), "inventory")
	if err == nil || !strings.Contains(err.Error(), "INVENTORY_QUEUE_URL") {
		t.Errorf("got %v; want an error that names the setting", err)
	}
}

func TestACorrectedPaymentIsChargedOrRefused(t *testing.T) {
	corrected := strings.Replace(reserved, "1999", "999", 1)
	var calls atomic.Int64
	provider := func() int {
		calls.Add(1)
		return http.StatusCreated
	}
	stepStore := new(deduptest.Store)
	// Each call has an empty store for the message's record, as after record forget.
	expect := func(body, want string, wantCalls int64) {
		t.Helper()
		s := testSaga(t, stepStore, new(deduptest.Outbox), provider)
		consumer, err := dedup.New(settings(), dedup.Leased(new(deduptest.Store), s.charge))
		if err != nil {
			t.Fatal(err)
		}
		got := deduptest.Outcomes(consumer.Process(t.Context(), deduptest.Batch(body)))[0]
		if got != want || calls.Load() != wantCalls {
			t.Fatalf("%s: %q after %d calls; want %q after %d", body, got, calls.Load(), want, wantCalls)
		}
	}
	expect(reserved, "processed", 1)
	expect(strings.ReplaceAll(reserved, ",", ", "), "processed", 1)
	expect(corrected, "rejected: conflict", 1)
	stepStore = new(deduptest.Store) // the step is forgotten too
	expect(corrected, "processed", 2)
}
