package deduptest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/sqsonce/sqsonce/dedup"
)

type schedule struct {
	name string
	play func(*Run) // what it leaves in the queue is then redelivered
}

func schedules(seen rehearsal) []schedule {
	all := []schedule{
		{"delivered twice to one worker", func(r *Run) {
			c := r.worker(1)
			r.deliver(c, r.left, nil)
			r.settle(r.deliver(c, r.left, nil))
		}},
		{"delivered again to a new worker", func(r *Run) { r.deliver(r.worker(1), r.left, nil) }},
		{"delivered twice in one batch", func(r *Run) {
			r.left = slices.Concat(r.left, r.left)
			r.settle(r.deliver(r.worker(r.cfg.Concurrency), r.left, nil))
		}},
		{"delivered to two workers at once", func(r *Run) {
			var wg sync.WaitGroup
			other := r.worker(r.cfg.Concurrency)
			wg.Go(func() { r.deliver(other, r.batch.Deliveries, nil) })
			r.settle(r.deliver(r.worker(r.cfg.Concurrency), r.left, nil))
			wg.Wait()
		}},
	}
	for i, call := range seen.calls {
		all = append(all, faultsAt(i+1, call)...)
	}
	return slices.Concat(all, crashesInCompany(seen), resends(seen), splits(seen), reorderings(seen), rivals(seen))
}

// crashesInCompany lists the crashes of a worker that runs all its lanes, as a bulk call
// has one message from each. Such a worker's calls have no fixed order, so each schedule
// goes by a call's name: that record is never completed, and the others are.
func crashesInCompany(seen rehearsal) []schedule {
	var all []schedule
	for _, fatal := range seen.calls {
		if !strings.HasSuffix(fatal, " "+string(dedup.StatusCompleted)) {
			continue
		}
		all = append(all, schedule{fmt.Sprintf("crash with all lanes running (before %s)", fatal), func(r *Run) {
			r.deliver(r.worker(r.cfg.Concurrency), r.left, func(_ int, name string, call func() error) error {
				if name == fatal {
					runtime.Goexit()
				}
				return call()
			})
		}})
	}
	return all
}

var errLostReply = errors.New("deduptest: the reply was lost")

// faultsAt lists the schedules that strike the first delivery's nth store call.
func faultsAt(n int, name string) []schedule {
	where := fmt.Sprintf("store call %d (%s)", n, name)
	all := []schedule{{"lost reply to " + where, func(r *Run) {
		r.settle(r.deliver(r.worker(1), r.left, func(i int, _ string, call func() error) error {
			if err := call(); i != n {
				return err
			}
			return errLostReply
		}))
	}}}
	for _, when := range []string{"before", "after"} {
		// at makes something happen on this side of the call.
		at := func(happen func()) fault {
			return func(i int, _ string, call func() error) error {
				if i == n && when == "before" {
					happen()
				}
				err := call()
				if i == n && when == "after" {
					happen()
				}
				return err
			}
		}
		crash := func(r *Run) {
			// The worker's goroutines end here, and its answer is never heard.
			die := at(runtime.Goexit)
			r.deliver(r.worker(1), r.left, func(i int, name string, call func() error) error {
				if i > n {
					runtime.Goexit()
				}
				return die(i, name, call)
			})
		}
		if when == "before" {
			all = append(all, schedule{"new ids after a crash before " + where, func(r *Run) {
				crash(r)
				r.left = resent(r.left)
			}})
		}
		all = append(all,
			schedule{"crash " + when + " " + where, crash},
			schedule{"second worker " + when + " " + where, func(r *Run) {
				r.settle(r.deliver(r.worker(1), r.left, at(func() { r.deliver(r.worker(1), r.left, nil) })))
			}},
			schedule{"stall past the lease " + when + " " + where, func(r *Run) {
				r.settle(r.deliver(r.worker(1), r.left, at(func() {
					r.outliveLeases()
					r.deliver(r.worker(1), r.left, nil)
				})))
			}})
	}
	return all
}
