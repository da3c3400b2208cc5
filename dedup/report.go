package dedup

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sqsonce/sqsonce/internal/text"
)

func (r Result) level() slog.Level {
	switch {
	case r.Unrecorded, r.Outcome == Rejected:
		return slog.LevelError
	case r.Outcome == Processed, r.Outcome == Unstarted:
		return slog.LevelDebug
	case r.Ack(), r.Outcome == Busy, r.Outcome == Deferred:
		return slog.LevelInfo
	}
	return slog.LevelWarn
}

// reportAll logs the entries, and shows them to the user's hook and then to the queue's.
func (c *Consumer) reportAll(ctx context.Context, b Batch, entries []entry) {
	c.logInTime(ctx, entries)
	for _, e := range entries {
		if hadTurn := e.result.Outcome != Unstarted; hadTurn || !b.Stream {
			e.noteInTally() // which must count the same deliveries as Delivery.Receives
		}
		c.report(ctx, e)
		if b.OnEvent != nil {
			b.OnEvent(e.result)
		}
	}
	if b.OnDone != nil {
		for index, result := range byDelivery(entries, b.Stream) {
			b.OnDone(index, result)
		}
	}
}

// logInTime logs each result, until that would make the batch's answer late.
func (c *Consumer) logInTime(ctx context.Context, entries []entry) {
	logger := c.cfg.Logger
	deadline, hasDeadline := ctx.Deadline()
	for i, e := range entries {
		r := e.result
		if !logger.Enabled(ctx, r.level()) {
			continue
		}
		if hasDeadline && time.Until(deadline) < c.cfg.Margin/5 {
			logger.ErrorContext(ctx, "there is no time to log the rest of the batch", "consumer", c.cfg.Name, "messages", len(entries)-i)
			return
		}
		logger.LogAttrs(ctx, r.level(), "message", append(r.attrs(c.cfg.Name), e.logAttrs...)...)
	}
}

func (e entry) noteInTally() {
	if e.route != nil && e.route.tally != nil {
		e.route.tally.note(e.result)
	}
}

// report shows a result to the hook.
func (c *Consumer) report(ctx context.Context, e entry) {
	r := e.result
	if c.cfg.OnResult == nil {
		return
	}
	if err := catchPanic(func() error { c.cfg.OnResult(ctx, r); return nil }); err != nil {
		c.cfg.Logger.ErrorContext(ctx, "OnResult failed", "message_id", r.MessageID, "error", err)
	}
}

func (r Result) attrs(consumer string) []slog.Attr {
	attrs := append(make([]slog.Attr, 0, 8),
		slog.String("consumer", consumer),
		slog.String("message_id", r.MessageID),
		slog.String("record_id", r.RecordID),
		slog.String("outcome", string(r.Outcome)))
	if r.StepID != "" {
		attrs = append(attrs, slog.String("step_id", r.StepID))
	}
	if r.Outcome == Rejected {
		attrs = append(attrs, slog.String("reason", string(r.Reason)), slog.Bool("dead_lettered", r.DeadLettered))
	}
	if r.Duration > 0 {
		attrs = append(attrs, slog.Duration("duration", r.Duration))
	}
	if r.Failures > 0 {
		attrs = append(attrs, slog.Int("failures", r.Failures))
	}
	if r.Unrecorded {
		attrs = append(attrs, slog.Bool("unrecorded", true))
	}
	if r.Err != nil {
		attrs = append(attrs, slog.String("error", text.Clip(r.Err.Error(), 2048)))
	}
	if p, ok := errors.AsType[*panicError](r.Err); ok {
		attrs = append(attrs, slog.String("stack", string(p.stack)))
	}
	return attrs
}
