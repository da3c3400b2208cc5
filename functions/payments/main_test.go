package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func TestTheProvidersAnswerDecidesTheOutcome(t *testing.T) {
	const body = `{"order_id":42,"amount_cents":1999,"currency":"EUR"}`
	for status, want := range map[int]string{
		200: "processed", 204: "processed",
		400: "rejected: permanent", 402: "rejected: permanent", 422: "rejected: permanent",
		302: "failed", 401: "failed", 409: "failed", 429: "deferred", 503: "failed",
	} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				got, _ := io.ReadAll(r.Body)
				if key := r.Header.Get("Idempotency-Key"); r.Method != http.MethodPost || string(got) != body || len(key) != 32 {
					t.Errorf("the provider got %s %s under key %q", r.Method, got, key)
				}
				w.Header().Set("Location", "/login")
				w.WriteHeader(status)
			}))
			defer server.Close()
			p, err := newProvider(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			consumer, err := dedup.New(settings(), dedup.Leased(new(deduptest.Store), p.charge))
			if err != nil {
				t.Fatal(err)
			}
			if got := deduptest.Outcomes(consumer.Process(t.Context(), deduptest.Batch(body)))[0]; got != want {
				t.Errorf("the outcome is %q, want %q", got, want)
			}
		})
	}
}

func TestABadURLStopsStartUp(t *testing.T) {
	if _, err := newProvider("provider.test/charges"); err == nil {
		t.Error("a URL with no scheme was accepted")
	}
}

func TestRetryDelay(t *testing.T) {
	for setting, want := range map[string]time.Duration{"": 0, "30s": 30 * time.Second, " 1m30s\n": 90 * time.Second} {
		if got, err := retryDelay(setting); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", setting, got, err, want)
		}
	}
	for _, setting := range []string{"30", "0", "-1m", "500ms", "soon"} {
		if _, err := retryDelay(setting); err == nil || !strings.Contains(err.Error(), "RETRY_DELAY") {
			t.Errorf("%q gives %v; want an error that names the setting", setting, err)
		}
	}
}

func TestEachOrderIsChargedOnceUnderFaults(t *testing.T) {
	orders := deduptest.Batch(`{"order_id":"o-1","amount_cents":1999}`, `{"order_id":"o-2","amount_cents":1999}`)
	deduptest.Prove(t, settings(), orders, func(r *deduptest.Run) (dedup.Mode, func() error) {
		var charges sync.Map // a provider makes one for each key that it sees
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			charges.Store(r.Header.Get("Idempotency-Key"), true)
		}))
		t.Cleanup(server.Close)
		store := r.Store()
		mode := r.PerWorker(func() dedup.Mode {
			p, err := newProvider(server.URL)
			if err != nil {
				t.Error(err)
			}
			return dedup.Leased(store, p.charge)
		})
		return mode, func() error {
			n := 0
			for range charges.Range {
				n++
			}
			if n != 2 {
				return fmt.Errorf("the provider made %d charges, want 2", n)
			}
			return nil
		}
	})
}
