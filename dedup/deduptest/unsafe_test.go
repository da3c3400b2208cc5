package deduptest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

// A twin makes a proof of a handler that is safe, or that differs in one unsafe detail.
type twin func(safe bool) (dedup.Config, dedup.Batch, deduptest.Setup)

func TestUnsafeHandlersFailAndTheirTwinsPass(t *testing.T) {
	for name, tc := range map[string]struct {
		twin     twin
		schedule string
	}{
		"the queue's id as the downstream key": {downstreamKey, "new ids after a crash"},
		"a MessageID key":                      {messageIDKey, "resent under new ids"},
		"a key remembered in memory":           {keyInMemory, `"crash before store call 2`},
		"read, then write":                     {readThenWrite, "a rival between the staging and the commit of m-1"},
		"the last writer wins":                 {lastWriter(deduptest.Batch), "m-1 delivered last"},
		"the last writer wins on FIFO":         {lastWriter(deduptest.OrderedBatch), "m-1 resent after the rest"},
		"only the first of a group":            {fold(func(ms []message) []message { return ms[:1] }), "delivered once"},
		"never a group of one":                 {fold(func(ms []message) []message { return ms[:len(ms)/2*2] }), "split before m-2"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, batch, setup := tc.twin(true)
			deduptest.Prove(t, cfg, batch, setup)

			v := &verdict{TB: t}
			cfg, batch, setup = tc.twin(false)
			deduptest.Prove(v, cfg, batch, setup)
			if got := strings.Join(v.failures, "\n"); !strings.Contains(got, tc.schedule) {
				t.Errorf("the unsafe twin got %q, want a failure in %q", got, tc.schedule)
			}
		})
	}
}

func downstreamKey(safe bool) (dedup.Config, dedup.Batch, deduptest.Setup) {
	return settings, orders, func(r *deduptest.Run) (dedup.Mode, func() error) {
		b := new(bank)
		return dedup.Leased(r.Store(), func(_ context.Context, m message) error {
			key := m.ID
			if safe {
				key = m.IdempotencyKey()
			}
			b.charge(key, m.Body.Cents)
			return nil
		}), func() error { return b.expect(120) }
	}
}

func messageIDKey(safe bool) (dedup.Config, dedup.Batch, deduptest.Setup) {
	cfg, batch, setup := downstreamKey(true)
	if !safe {
		cfg.Key = dedup.MessageID()
	}
	return cfg, batch, setup
}

func keyInMemory(safe bool) (dedup.Config, dedup.Batch, deduptest.Setup) {
	return settings, orders, func(r *deduptest.Run) (dedup.Mode, func() error) {
		b := new(bank)
		store := r.Store()
		return r.PerWorker(func() dedup.Mode {
			var tokens sync.Map
			return dedup.Leased(store, func(_ context.Context, m message) error {
				token, _ := tokens.LoadOrStore(m.IdempotencyKey(), rand.Text())
				if safe {
					token = m.IdempotencyKey()
				}
				b.charge(token.(string), m.Body.Cents)
				return nil
			})
		}), func() error { return b.expect(120) }
	}
}

func readThenWrite(safe bool) (dedup.Config, dedup.Batch, deduptest.Setup) {
	return settings, orders, func(*deduptest.Run) (dedup.Mode, func() error) {
		store := new(deduptest.Store)
		mode := dedup.Transactional(deduptest.Faulty(store), func(_ context.Context, tx *deduptest.Tx, m message) error {
			read := store.Value
			if safe {
				read = tx.Value
			}
			if read("spent")+m.Body.Cents > 110 {
				return dedup.Permanent(errors.New("over the limit"))
			}
			tx.Add("spent", m.Body.Cents)
			return nil
		})
		return mode, func() error {
			if spent := store.Value("spent"); spent != 100 && spent != 20 {
				return fmt.Errorf("spent %d, want just one of the orders", spent)
			}
			return nil
		}
	}
}

func lastWriter(batchOf func(...string) dedup.Batch) twin {
	return func(safe bool) (dedup.Config, dedup.Batch, deduptest.Setup) {
		return settings, batchOf(`{"id":"a","version":1}`, `{"id":"a","version":2}`), func(*deduptest.Run) (dedup.Mode, func() error) {
			var mu sync.Mutex
			version := 0
			mode := dedup.Repeatable(func(_ context.Context, m dedup.Message[struct{ Version int }]) error {
				mu.Lock()
				defer mu.Unlock()
				if !safe || m.Body.Version > version {
					version = m.Body.Version
				}
				return nil
			})
			return mode, func() error {
				if version != 2 {
					return fmt.Errorf("the version is %d, want 2", version)
				}
				return nil
			}
		}
	}
}

// fold adds up a group, of which the unsafe twin takes only some.
func fold(some func([]message) []message) twin {
	return func(safe bool) (dedup.Config, dedup.Batch, deduptest.Setup) {
		batch := deduptest.OrderedBatch(`{"id":"o-1","cents":100}`, `{"id":"o-2","cents":20}`)
		return settings, batch, func(*deduptest.Run) (dedup.Mode, func() error) {
			store := new(deduptest.Store)
			mode := dedup.Grouped(deduptest.Faulty(store), func(_ context.Context, tx *deduptest.Tx, ms []message) error {
				if !safe {
					ms = some(ms)
				}
				for _, m := range ms {
					tx.Add("total", m.Body.Cents)
				}
				return nil
			})
			return mode, func() error {
				if total := store.Value("total"); total != 120 {
					return fmt.Errorf("the total is %d, want 120", total)
				}
				return nil
			}
		}
	}
}

func TestProveSaysWhatItCouldNotTry(t *testing.T) {
	_, oneGroup, folding := fold(nil)(true)
	_, _, perWorker := keyInMemory(true)
	for name, tc := range map[string]struct {
		batch dedup.Batch
		setup deduptest.Setup
		want  []string
	}{
		"no lane":        {orders, folding, []string{"shared one handler", "never formed a group"}},
		"one FIFO group": {oneGroup, folding, []string{"shared one handler", "no two messages could race"}},
		"leased":         {orders, perWorker, []string{"no rival ran"}},
	} {
		v := &verdict{TB: t}
		deduptest.Prove(v, settings, tc.batch, tc.setup)
		if !slices.EqualFunc(v.logs[1:], tc.want, strings.Contains) {
			t.Errorf("%s: Prove logged %q, want %q", name, v.logs, tc.want)
		}
	}
}

func TestAStoreForEachWorkerIsRefused(t *testing.T) {
	got := prove(t, settings, func(r *deduptest.Run) (dedup.Mode, func() error) {
		return r.PerWorker(func() dedup.Mode {
			return dedup.Leased(r.Store(), func(context.Context, message) error { return nil })
		}), func() error { return nil }
	})
	if !strings.Contains(got, "outside Run.PerWorker") {
		t.Errorf("Prove reported %q", got)
	}
}

func TestTheFirstOfAConflictWinsInEverySchedule(t *testing.T) {
	cfg, _, setup := fold(nil)(true)
	deduptest.Prove(t, cfg, deduptest.Batch(`{"id":1,"cents":100}`, `{"id":1,"cents":7}`, `{"id":2,"cents":20}`), setup)
}
