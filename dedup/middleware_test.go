package dedup_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

type next = func(context.Context) dedup.Result

func TestMiddlewareSeesEveryOutcomeWithItsDuration(t *testing.T) {
	singleRecordingModes(t, func(r *rig, worker maker) {
		var seen []string
		r.cfg.Middleware = []dedup.Middleware{func(ctx context.Context, d dedup.Delivery, next next) {
			result := next(ctx)
			seen = append(seen, fmt.Sprint(d.ID, " ", result.Outcome, " ", result.DeadLettered, " ", result.Duration))
		}}
		c := worker(r, func(ctx context.Context, m message) error {
			time.Sleep(time.Second)
			return only("A3", failing(errBoom))(ctx, m)
		})
		r.expect(c, withDLQ(fifo(`A1 A1 A2="x" A3 A4`), nil), "processed duplicate dead:unreadable failed unstarted")
		equal(r.T, "seen", strings.Join(seen, ", "),
			"m1 processed false 1s, m2 duplicate false 0s, m3 rejected true 0s, m4 failed false 1s, m5 unstarted false 0s")
	})
}

func TestMiddlewareNestsAndReachesTheHandlerAndTheLog(t *testing.T) {
	type key struct{}
	adding := func(letter string) dedup.Middleware {
		return func(ctx context.Context, _ dedup.Delivery, next next) {
			outer, _ := ctx.Value(key{}).(string)
			dedup.LogAttrs(ctx, slog.Bool(letter, true))
			next(context.WithValue(ctx, key{}, outer+letter))
		}
	}
	check := func(r *rig, worker maker) {
		var log bytes.Buffer
		r.cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
		r.cfg.Middleware = []dedup.Middleware{adding("a"), adding("b")}
		r.expect(worker(r, func(ctx context.Context, _ message) error {
			dedup.LogAttrs(ctx, slog.Any("path", ctx.Value(key{})))
			return errBoom
		}), orders("A"), "failed")
		if !strings.HasSuffix(log.String(), "a=true b=true path=ab\n") {
			r.Errorf("the log is %q", &log)
		}
	}
	allModes(t, check)
	subtest(t, "bulk", func(r *rig) { check(r, (*rig).bulk) })
}

func TestMiddlewareCannotLoseOrRepeatAMessage(t *testing.T) {
	for name, m := range map[string]dedup.Middleware{
		"forgets next":  func(context.Context, dedup.Delivery, next) {},
		"panics first":  func(context.Context, dedup.Delivery, next) { panic("oops") },
		"panics after":  func(ctx context.Context, _ dedup.Delivery, next next) { next(ctx); panic("oops") },
		"does not wait": func(ctx context.Context, _ dedup.Delivery, next next) { go next(ctx); time.Sleep(time.Millisecond) },
		"calls twice":   func(ctx context.Context, _ dedup.Delivery, next next) { next(ctx); next(ctx) },
		"hangs after":   func(ctx context.Context, _ dedup.Delivery, next next) { next(ctx); time.Sleep(time.Hour) },
	} {
		subtest(t, name, func(r *rig) {
			r.cfg.Middleware = []dedup.Middleware{m}
			r.expectWithin(invocation, r.repeatable(taking(time.Second)), orders("A"), "processed")
			r.wantRuns("A")
		})
	}
}

func TestAroundBatchSeesTheResults(t *testing.T) {
	withRig(t, func(r *rig) {
		var seen int
		r.cfg.AroundBatch = func(ctx context.Context, _ dedup.Batch, next func(context.Context) []dedup.Result) {
			seen = len(next(ctx))
		}
		r.expect(r.leased(nil), orders("A B"), "processed processed")
		equal(r.T, "results seen", seen, 2)
	})
}
