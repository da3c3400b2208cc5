package dedup_test

import (
	"context"
	"log/slog"
	"testing"
	"time"
	"unsafe"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

// afterAFreeze returns t with its wall clock moved on, and its monotonic reading
// left where it was. The time package offers no way to make such a value.
func afterAFreeze(t *testing.T, now time.Time, d time.Duration) time.Time {
	type layout struct {
		wall      uint64
		monotonic int64
	}
	later := now.Add(d)
	(*layout)(unsafe.Pointer(&later)).monotonic = (*layout)(unsafe.Pointer(&now)).monotonic
	if later.Sub(now) != 0 || later.Round(0).Sub(now.Round(0)) != d {
		t.Fatal("the layout of time.Time has changed")
	}
	return later
}

func TestTheCacheExpiresWhileAWorkerIsFrozen(t *testing.T) {
	now := time.Now()
	store := new(faultyStore)
	c, err := dedup.New(dedup.Config{Name: "test", Key: dedup.Field("id"), Logger: slog.New(slog.DiscardHandler), Now: func() time.Time { return now }},
		dedup.Leased(store, func(context.Context, message) error { return nil }))
	if err != nil {
		t.Fatal(err)
	}
	c.Process(t.Context(), orders("A"))

	store.Store = deduptest.Store{} // an operator forgets the key
	now = afterAFreeze(t, now, 10*time.Minute)
	equal(t, "outcome", c.Process(t.Context(), orders("A"))[0].Outcome, dedup.Processed)
}
