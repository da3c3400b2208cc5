package deduptest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

type message = dedup.Message[struct{ Cents int64 }]

var (
	settings = dedup.Config{Name: "charges", Key: dedup.Field("id")}
	orders   = deduptest.Batch(`{"id":"o-1","cents":100}`, `{"id":"o-2","cents":20}`)
)

// verdict collects what Prove would have failed a test with.
type verdict struct {
	testing.TB
	failures []string
	logs     []string
}

func (v *verdict) Logf(format string, args ...any) {
	v.logs = append(v.logs, fmt.Sprintf(format, args...))
}

func (v *verdict) Errorf(format string, args ...any) {
	v.failures = append(v.failures, fmt.Sprintf(format, args...))
}

func prove(t *testing.T, cfg dedup.Config, setup deduptest.Setup) string {
	v := &verdict{TB: t}
	deduptest.Prove(v, cfg, orders, setup)
	return strings.Join(v.failures, "\n")
}

func totalIs(total *atomic.Int64) func() error {
	return func() error {
		if total.Load() != 120 {
			return fmt.Errorf("charged %d, want 120", total.Load())
		}
		return nil
	}
}

// charging is a leased handler that passes no idempotency key downstream.
func charging(r *deduptest.Run) (dedup.Mode, func() error) {
	var total atomic.Int64
	return dedup.Leased(r.Store(), func(_ context.Context, m message) error {
		total.Add(m.Body.Cents)
		return nil
	}), totalIs(&total)
}

func TestAHandlerThatPassesItsKeyDownstreamHolds(t *testing.T) {
	deduptest.Prove(t, settings, orders, func(r *deduptest.Run) (dedup.Mode, func() error) {
		var total atomic.Int64
		var seen sync.Map
		return dedup.Leased(r.Store(), func(_ context.Context, m message) error {
			if _, repeat := seen.LoadOrStore(m.IdempotencyKey(), true); !repeat {
				total.Add(m.Body.Cents)
			}
			return nil
		}), totalIs(&total)
	})
}

func TestAHandlerThatDoesNotIsCaughtWhereItIsUnsafe(t *testing.T) {
	want := `schedule "new ids after a crash before store call 2 (mark charges#o-1 COMPLETED)": charged 220, want 120
schedule "crash before store call 2 (mark charges#o-1 COMPLETED)": charged 220, want 120
schedule "stall past the lease before store call 2 (mark charges#o-1 COMPLETED)": charged 220, want 120
schedule "new ids after a crash before store call 4 (mark charges#o-2 COMPLETED)": charged 140, want 120
schedule "crash before store call 4 (mark charges#o-2 COMPLETED)": charged 140, want 120
schedule "stall past the lease before store call 4 (mark charges#o-2 COMPLETED)": charged 140, want 120
schedule "crash with all lanes running (before mark charges#o-1 COMPLETED)": charged 220, want 120
schedule "crash with all lanes running (before mark charges#o-2 COMPLETED)": charged 140, want 120`
	if got := prove(t, settings, charging); got != want {
		t.Errorf("Prove reported:\n%s\nwant:\n%s", got, want)
	}
}

func TestHoldingTurnsARepeatIntoAReview(t *testing.T) {
	cfg := settings
	cfg.HoldOnDoubt = true
	got := prove(t, cfg, charging)
	if !strings.Contains(got, `"crash after store call 1 (mark charges#o-1 INPROGRESS)": charged 20,`) || strings.Contains(got, "charged 220") {
		t.Errorf("want a charge to be missed, and none repeated; Prove reported:\n%s", got)
	}
}

func TestWhatElseIsCaught(t *testing.T) {
	var total atomic.Int64
	charge := func(_ context.Context, m message) error { total.Add(m.Body.Cents); return nil }
	for want, mode := range map[string]dedup.Mode{
		`"delivered again to a new worker": charged 240`: dedup.Repeatable(charge),
		"the handler is nil":                             dedup.Repeatable[int](nil),
	} {
		got := prove(t, settings, func(*deduptest.Run) (dedup.Mode, func() error) { total.Store(0); return mode, totalIs(&total) })
		if !strings.Contains(got, want) {
			t.Errorf("Prove reported %q, want %q", got, want)
		}
	}
	for want, mode := range map[string]func() dedup.Mode{
		"no fault can reach": func() dedup.Mode { return dedup.Leased(new(deduptest.Store), charge) },
		"is never acknowledged": func() dedup.Mode {
			return dedup.Leased(brokenStore{}, charge)
		},
		`"second worker before store call 1 (commit charges#o-1)": charged 240`: func() dedup.Mode {
			return dedup.Transactional(deduptest.Faulty(new(deduptest.Store)), func(ctx context.Context, _ *deduptest.Tx, m message) error {
				return charge(ctx, m) // outside the transaction
			})
		},
	} {
		got := prove(t, settings, func(*deduptest.Run) (dedup.Mode, func() error) { total.Store(0); return mode(), totalIs(&total) })
		if !strings.Contains(got, want) {
			t.Errorf("Prove reported %q, want %q", got, want)
		}
	}
}

type brokenStore struct{}

func (brokenStore) Get(context.Context, []string) (map[string]dedup.Record, error) {
	return nil, errors.ErrUnsupported
}

func (brokenStore) Swap(context.Context, dedup.Write) error { return errors.ErrUnsupported }
