package dlq

// A stream's record cannot go back into its stream, where it would be a new record for
// every reader. It goes to its consumer: by an invocation, or by a queue that a worker polls.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/wiring"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
	"github.com/sqsonce/sqsonce/internal/stream"
)

// A lane is the records that one consumer must get in order.
type lane struct{ function, stream, key string }

func (r *redrive) laneOf(l Letter) lane {
	place := l.place()
	return lane{r.functionFor(l), place.Stream, place.Lane()}
}

// functionFor returns the function that would replay the letter, or "".
func (r *redrive) functionFor(l Letter) string {
	if r.cfg.ReplayQueue != "" {
		return ""
	}
	return cmp.Or(r.cfg.Function, l.Function)
}

// replayAll replays letters in their streams' order.
func (r *redrive) replayAll(ctx context.Context, letters []Letter) error {
	slices.SortStableFunc(letters, func(a, b Letter) int { return stream.Compare(a.place(), b.place()) })
	for _, l := range letters {
		if r.atLimit(0) {
			break
		}
		if cause, detail := r.replayObjection(l); cause != "" {
			r.leave(l, cause, detail)
		} else if err := r.replay(ctx, r.cfg.correction.apply(l)); err != nil {
			return err
		}
		r.progress()
	}
	return nil
}

// replayObjection returns why a stream's letter must stay, or "".
func (r *redrive) replayObjection(l Letter) (cause Cause, detail string) {
	switch toQueue := r.cfg.ReplayQueue != ""; {
	case !r.cfg.Filter.match(l):
		return Filtered, ""
	case l.Sent.After(r.scan.queue.asOf):
		return Recent, ""
	case l.Record == nil:
		return Incomplete, l.Incomplete
	case toQueue && l.Function != "" && !r.cfg.AnySource:
		return OtherConsumer, l.Function
	case !toQueue && l.Function != "" && !wiring.SameFunction(l.Function, r.functionFor(l)) && !r.cfg.AnySource:
		return OtherConsumer, l.Function
	case !toQueue && r.functionFor(l) == "":
		return NoFunction, ""
	case r.blockedLanes[r.laneOf(l)], r.blocked[l.Group]:
		return Blocked, ""
	}
	return "", ""
}

// replay gives one letter to its consumer, and then deletes it. An error ends the redrive.
func (r *redrive) replay(ctx context.Context, l Letter) error {
	move := Move{ID: l.ID, Reason: l.Reason, Function: r.functionFor(l), Queue: r.cfg.ReplayQueue}
	if r.cfg.DryRun {
		r.report.Moved = append(r.report.Moved, move)
		return nil
	}
	if err := r.pace(ctx, 1); err != nil {
		return err
	}
	if move.Queue != "" {
		if err := r.forward(ctx, l); err != nil {
			r.leave(l, NotSent, err.Error())
			if errors.Is(err, sqsapi.ErrRefused) {
				return nil
			}
			return fmt.Errorf("send to %s: %w", move.Queue, err)
		}
	} else if err := r.invoke(ctx, move.Function, l.Record); err != nil {
		r.failures++
		r.leave(l, NotDone, err.Error())
		return ctx.Err()
	}
	r.report.Moved = append(r.report.Moved, move)
	if err := r.scan.delete(ctx, l.messages); err != nil {
		return fmt.Errorf("a record was replayed but may still be in %s, so the next redrive may replay it again: %w", r.cfg.From, err)
	}
	return nil
}

// invoke keeps the held letters hidden while the function runs, which can take many minutes.
func (r *redrive) invoke(ctx context.Context, function string, record *stream.Record) error {
	if err := r.unreachable[function]; err != nil {
		return err
	}
	answer := make(chan error, 1)
	go func() { answer <- invoke(ctx, r.cfg.Lambda, function, record) }()
	for {
		select {
		case err := <-answer:
			if errors.Is(err, errUnreachable) {
				r.unreachable[function] = err
			}
			return err
		case <-time.After(renewAfter / 2):
			_ = r.scan.renew(ctx) // the answer still counts, and a lasting fault stops the next call
		}
	}
}

// forward sends a letter's messages to the replay queue, unchanged and one at a time.
func (r *redrive) forward(ctx context.Context, l Letter) error {
	for _, m := range l.contents() {
		message := sqsapi.Message{Body: m.Body, Attributes: m.Attributes, TraceHeader: m.TraceHeader}
		if r.replayQueue.fifo {
			message.Group = fmt.Sprintf("%x", sha256.Sum256([]byte(l.Record.Lane()))) // a key can be any bytes
			message.DeduplicationID = m.deduplicationID()
		}
		call, cancel := uninterrupted(ctx)
		errs := sqsapi.Send(call, r.scan.client, r.replayQueue.url, []sqsapi.Message{message}, nil)
		cancel()
		if errs[0] != nil {
			return errs[0]
		}
	}
	return nil
}
