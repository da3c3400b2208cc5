package dedup

import (
	"context"
	"errors"
	"fmt"
)

// A Consumer processes batches. It is safe for concurrent use. Make one at
// start-up and keep it, as it remembers recent work.
type Consumer struct {
	cfg   Config
	route *route
}

// New returns a Consumer, or an error that names the setting at fault. It makes
// no network calls.
func New(cfg Config, mode Mode) (*Consumer, error) {
	if mode.run == nil {
		return nil, errors.New("dedup: the mode must come from Transactional, Grouped, Leased or Repeatable")
	}
	cfg, cfgErr := cfg.withDefaults()
	route, routeErr := newRoute(cfg, mode, newLimiter(cfg))
	if err := errors.Join(cfgErr, routeErr); err != nil {
		return nil, fmt.Errorf("dedup: %w", err)
	}
	return &Consumer{cfg: cfg, route: route}, nil
}

// Name returns [Config.Name].
func (c *Consumer) Name() string { return c.cfg.Name }

// Process runs a batch and returns a result for each delivery, in order. The
// caller may remove a message from its queue only if [Result.Ack] says so.
//
// Process returns before ctx's deadline, and soon after its cancellation, with
// what has finished by then, even if a handler ignores its context.
func (c *Consumer) Process(ctx context.Context, b Batch) []Result {
	results := newBatchRun(c, b).run(ctx)
	c.logInTime(ctx, results)
	for _, r := range results {
		c.report(ctx, r)
	}
	return results
}
