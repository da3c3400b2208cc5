package dedup_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

func (r *rig) captureLog() *bytes.Buffer {
	var log bytes.Buffer
	r.cfg.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
	return &log
}

func (r *rig) wantLogged(log *bytes.Buffer, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(log.String(), part) {
			r.Errorf("the log lacks %q:\n%s", part, log)
		}
	}
}

func TestOneLogLineForEachMessage(t *testing.T) {
	withRig(t, func(r *rig) {
		log := r.captureLog()
		c := r.leased(only("B1", failing(errors.New("two\nlines"))))
		r.expect(c, withDLQ(fifo("A A A=2 B1 B2"), nil), "processed duplicate dead:conflict failed unstarted")
		equal(r.T, "log", "\n"+log.String(), `
level=DEBUG msg=message consumer=test message_id=m1 record_id=test#A outcome=processed
level=INFO msg=message consumer=test message_id=m2 record_id=test#A outcome=duplicate
level=ERROR msg=message consumer=test message_id=m3 record_id=test#A outcome=rejected reason=conflict dead_lettered=true error="the key was already used with a different payload"
level=WARN msg=message consumer=test message_id=m4 record_id=test#B1 outcome=failed failures=1 error="two lines"
level=DEBUG msg=message consumer=test message_id=m5 record_id=test#B2 outcome=unstarted
`)
	})
}

func TestFailedCompletionIsLoggedAsAnError(t *testing.T) {
	withRig(t, func(r *rig) {
		log := r.captureLog()
		r.store.onSwap = failCompletionsFor(time.Hour)
		r.expect(r.leased(nil), orders("A"), "processed")
		r.wantLogged(log, "level=ERROR", "unrecorded=true", errDown.Error())
	})
}

func TestPanicIsLoggedWithItsStack(t *testing.T) {
	singleModes(t, func(r *rig, worker maker) {
		log := r.captureLog()
		r.expect(worker(r, func(context.Context, message) error { panic("oops") }), orders("A"), "failed")
		r.wantLogged(log, "panic: oops", "logging_test.go")
	})
}

func TestLogsHoldNoBodies(t *testing.T) {
	type body struct {
		Count int8      `json:"count"`
		At    time.Time `json:"at"`
	}
	withRig(t, func(r *rig) {
		log := r.captureLog()
		c := r.consumer(dedup.Leased(r.store, func(context.Context, dedup.Message[body]) error { return nil }))
		r.expect(c, bodies(
			`{"id":1,"card":"4111"}`, `{"id":1,"card":"41112"}`, `{"card":"4111"}`, `{"id":{"card":4111}}`,
			`card 4111`, `{"id":2} 4111`, `{"id":2,"count":4111}`, `{"id":2,"count":"4111"}`, `{"id":2,"at":"4111"}`,
			`{"id":2,"n":4111e4111}`, `{"id":2,"n":4111,"n":41112}`,
		), "processed rejected:conflict rejected:no-key rejected:no-key"+strings.Repeat(" rejected:unreadable", 7))
		if strings.Count(log.String(), "\n") != 11 || strings.Contains(log.String(), "4111") {
			r.Errorf("want 11 lines, none with a value from a body:\n%s", log)
		}
	})
}

func TestOnResultSeesEachResultInOrderEvenIfItPanics(t *testing.T) {
	withRig(t, func(r *rig) {
		log := r.captureLog()
		var seen []dedup.Result
		r.cfg.OnResult = func(_ context.Context, res dedup.Result) {
			seen = append(seen, res)
			panic("oops")
		}
		r.expect(r.leased(only("B", failing(errBoom))), orders("A B A"), "processed failed duplicate")
		r.check(seen, "processed failed duplicate")
		r.wantLogged(log, "OnResult failed")
	})
}
