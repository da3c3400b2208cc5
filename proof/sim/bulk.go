package sim

import (
	"context"
	"errors"
	"slices"

	"github.com/sqsonce/sqsonce/dedup"
)

// actInBulk is [world.act] for many messages at once. Each is an attempt of its own.
func (w *world) actInBulk(ctx context.Context, ms []delivered) []error {
	ctx, end := w.observe(ctx, ms...)
	defer end()
	label := "handle"
	for _, m := range ms {
		label += " " + describe(m)
	}
	var attempts []*attempt
	arrive := func(c *call) {
		if len(ms) > 1 {
			w.count("event: a bulk call with several messages")
		}
		for _, m := range ms {
			attempts = append(attempts, w.admit(c, m))
		}
	}
	var results []error
	err := w.handle(ctx, &call{label: label, arrive: arrive}, func(c *call) error {
		if w.fault("bulk call panics", 0.08, c) {
			w.panicPartWay(c, attempts, ms)
			return errPanic
		}
		for i, m := range ms {
			effect := func() { w.oracle.effect(m, w.stray(attempts[i])) }
			result := w.perform(c, attempts[i], m, w.objection(c, m), effect)
			if errors.Is(result, errPanic) {
				result = dedup.Uncertain(result) // only a whole call can panic
			}
			results = append(results, result)
		}
		return nil
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(ms))
	}
	return results
}

// panicPartWay gives some of a call's messages their effect, and leaves all in doubt.
// Only a message that is alone is to blame.
func (w *world) panicPartWay(c *call, attempts []*attempt, ms []delivered) {
	for i, m := range ms {
		attempts[i].uncertain = true
		if w.objection(c, m) == nil && w.chance(0.5) {
			w.oracle.effect(m, w.stray(attempts[i]))
		}
	}
	if len(ms) == 1 && !c.decided {
		w.oracle.failed(ms[0], errPanic)
	}
}

func bulkMode(w *world) dedup.Mode { return dedup.Bulk(w.table, w.actInBulk) }
