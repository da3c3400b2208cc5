package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
)

// A Row is one contender's figures on one workload.
type Row struct {
	Workload, Contender string
	Batches             int
	Median, P99, Spread float64 // of a batch, in ms; the spread is from p25 to p75
	CPU                 float64 // ms for each message
	Memory              float64 // peak resident MB
	Usage                       // for each batch
	Dollars             float64 // for a million messages
}

// A runner times one contender.
type runner struct {
	*rig
	name   string
	worker *worker.Worker
	round  int // the next
	times  []time.Duration
	cpu    time.Duration
	memory float64
	usage  Usage
}

// measure gives the contenders one batch each in turn, so that whatever else
// the machine is doing falls on all alike.
func measure(ctx context.Context, backend string, w workload, contenders []contender, base int) ([]Row, error) {
	timed := w.timed(base)
	var runners []*runner
	defer func() {
		for _, r := range runners {
			r.stop()
			r.close(ctx)
		}
	}()
	for _, c := range contenders {
		rig, err := newRig(ctx, backend, w, c)
		if err != nil {
			return nil, err
		}
		r := &runner{rig: rig, name: c.name}
		runners = append(runners, r)
		warm := w.warmUp(base, c)
		err = rig.preprocess(ctx, warm+timed)
		for err == nil && r.round < warm {
			err = r.run(ctx, false)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		rig.proxy.delay.Store(int64(w.delay))
	}
	for range timed {
		for _, i := range rand.Perm(len(runners)) {
			// The last contender's collector or compiler may still be at work.
			time.Sleep(5 * time.Millisecond)
			if err := runners[i].run(ctx, true); err != nil {
				return nil, fmt.Errorf("%s: %w", runners[i].name, err)
			}
		}
	}
	var rows []Row
	for _, r := range runners {
		if err := r.check(ctx, r.round); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		rows = append(rows, r.row())
	}
	return rows, nil
}

func (r *runner) run(ctx context.Context, timed bool) (err error) {
	event := r.event(r.round, r.batch)
	r.round++
	r.proxy.take()
	var before time.Duration
	if r.worker != nil {
		before, _, err = resources(r.worker.PID())
		if err != nil {
			return err
		}
	}
	start := time.Now()
	if r.worker == nil {
		r.worker, err = worker.Start(ctx, r.process)
		if err != nil {
			return err
		}
	}
	if err := invoke(ctx, r.worker, event); err != nil {
		return err
	}
	took := time.Since(start)
	after, memory, err := resources(r.worker.PID())
	if r.cold {
		r.stop()
	}
	if err != nil || !timed {
		return err
	}
	r.times = append(r.times, took)
	r.cpu += after - before
	r.memory = max(r.memory, memory)
	for _, c := range r.proxy.take() {
		if err := r.usage.add(c); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) stop() {
	if r.worker != nil {
		r.worker.Close()
		r.worker = nil
	}
}

func (r *runner) row() Row {
	slices.Sort(r.times)
	n := float64(len(r.times))
	rank := func(q float64) time.Duration { return r.times[int(math.Ceil(q*n))-1] }
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	var total time.Duration
	for _, t := range r.times {
		total += t
	}
	u := Usage{r.usage.WriteRequests / n, r.usage.ReadRequests / n, r.usage.WriteUnits / n, r.usage.ReadUnits / n}
	return Row{
		Workload: r.workload.name, Contender: r.name, Batches: len(r.times),
		Median: ms(rank(0.5)), P99: ms(rank(0.99)), Spread: ms(rank(0.75) - rank(0.25)),
		CPU: ms(r.cpu) / n / float64(r.batch), Memory: r.memory,
		Usage: u, Dollars: dollars(u, total/time.Duration(n)) / float64(r.batch) * 1e6,
	}
}
