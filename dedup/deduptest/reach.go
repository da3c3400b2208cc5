package deduptest

// This file tells whether a delivery reached a handler, without which nothing is proved.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sqsonce/sqsonce/dedup"
)

var errNoHandlerRan = errors.New("no message reached a handler, so nothing was proved")

// invokeAndListEvents is [Run.invoke] that also returns the result of each event. A
// message that holds several has the result of only one of them.
func (r *Run) invokeAndListEvents(ctx context.Context, c *dedup.Consumer, deliveries []dedup.Delivery) (results, events []dedup.Result) {
	var mu sync.Mutex
	callersHook := r.batch.OnEvent
	defer func() { r.batch.OnEvent = callersHook }()
	r.batch.OnEvent = func(event dedup.Result) {
		if callersHook != nil {
			callersHook(event)
		}
		mu.Lock()
		defer mu.Unlock()
		events = append(events, event)
	}
	results = r.invoke(ctx, c, deliveries)
	return results, events
}

// passedReading reports whether an event was read and given a route, so that its
// handler could run.
func passedReading(event dedup.Result) bool {
	if event.Outcome == dedup.Ignored {
		return event.RecordID != "" // a router, a decoder or a key function drops it before it has an id
	}
	beforeHandler := []dedup.Reason{dedup.ReasonUnreadable, dedup.ReasonNoKey, dedup.ReasonNoRoute, dedup.ReasonInvalid}
	return !slices.Contains(beforeHandler, event.Reason)
}

// withOutcomes adds to err what became of each message, and the first of their errors.
func withOutcomes(err error, results []dedup.Result) error {
	err = fmt.Errorf("%w; the outcomes were %q", err, Outcomes(results))
	for _, r := range results {
		if r.Err != nil {
			return fmt.Errorf("%w, and the first error was: %w", err, r.Err)
		}
	}
	return err
}
