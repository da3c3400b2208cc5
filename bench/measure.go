package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsonce/sqsonce/bench/standin"
	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
)

// A Row is one contender's figures on one workload.
type Row struct {
	Workload, Contender             string
	Median, Slowest, Spread         float64 // of a batch, in ms; the spread is from p25 to p75
	CPU                             float64 // ms for each batch
	Memory                          float64 // peak resident MB
	Requests, WriteUnits, ReadUnits float64 // for each batch
	Series                          int     // round trips, in the median batch
	Dollars                         float64 // for a million messages
}

// A runner times one contender.
type runner struct {
	*rig
	name    string
	batched bool
	worker  *worker.Worker
	round   int // the next
	times   []time.Duration
	cpu     time.Duration
	memory  float64
	usage   []standin.Usage
}

// measure gives the contenders one batch each in turn, so that whatever else
// the machine is doing falls on all alike.
func measure(ctx context.Context, certificate tls.Certificate, w workload, contenders []contender, base int) ([]Row, error) {
	timed := w.timed(base)
	var runners []*runner
	defer func() {
		for _, r := range runners {
			r.stop()
			r.close()
		}
	}()
	var warming errgroup.Group
	for _, c := range contenders {
		if c.batched && !w.batchedToo {
			continue
		}
		r := &runner{rig: newRig(certificate, w, c), name: c.name, batched: c.batched}
		runners = append(runners, r)
		warming.Go(func() error { return r.prepare(ctx, w.warmUp(base, c), timed) })
	}
	err := warming.Wait()
	if err != nil {
		return nil, err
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
		if err := r.check(r.round); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		rows = append(rows, r.row())
	}
	return rows, nil
}

func (r *runner) prepare(ctx context.Context, warm, timed int) error {
	err := r.preprocess(ctx, warm+timed)
	for err == nil && r.round < warm {
		err = r.run(ctx, false)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	r.tables.SetDelay(r.delay)
	return nil
}

func (r *runner) run(ctx context.Context, timed bool) (err error) {
	event := r.event(r.round, r.batch)
	r.round++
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
	err = invoke(ctx, r.worker, event)
	took := time.Since(start)
	usage, fault := r.tables.Take()
	if err != nil || fault != nil {
		return errors.Join(fault, err)
	}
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
	r.usage = append(r.usage, usage)
	if r.batched != (usage.Statements > 0) {
		return fmt.Errorf("it sent %d statements, with batched writes set to %t", usage.Statements, r.batched)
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
	var sum standin.Usage
	var series []int
	for _, u := range r.usage {
		sum.Requests += u.Requests
		sum.WriteUnits += u.WriteUnits
		sum.ReadUnits += u.ReadUnits
		series = append(series, u.Series)
	}
	slices.Sort(series)
	return Row{
		Workload: r.workload.name, Contender: r.name,
		Median: ms(rank(0.5)), Slowest: ms(rank(1)), Spread: ms(rank(0.75) - rank(0.25)),
		CPU: ms(r.cpu) / n, Memory: r.memory,
		Requests: sum.Requests / n, WriteUnits: sum.WriteUnits / n, ReadUnits: sum.ReadUnits / n, Series: series[len(series)/2],
		Dollars: dollars(sum.WriteUnits/n, sum.ReadUnits/n, total/time.Duration(n)) / float64(r.batch) * 1e6,
	}
}
