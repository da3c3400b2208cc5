package dedup

import (
	"context"
	"sync"
)

// An earlyReporter reports each delivery as soon as its last event is finished, for a
// batch that has [Batch.OnDone]. A nil one reports nothing.
type earlyReporter struct {
	consumer *Consumer
	batch    Batch

	mu        sync.Mutex
	open      map[int]*openDelivery // by index; those of the running wave
	reported  []bool                // by index
	answered  bool                  // Process has taken over the rest
	reporting sync.WaitGroup
}

type openDelivery struct {
	jobs       []*job
	unfinished int
}

func newEarlyReporter(c *Consumer, b Batch) *earlyReporter {
	if b.OnDone == nil {
		return nil
	}
	return &earlyReporter{consumer: c, batch: b, open: map[int]*openDelivery{}, reported: make([]bool, len(b.Deliveries))}
}

// expect takes in the jobs of a wave. All the events of a delivery are in one wave.
func (r *earlyReporter) expect(jobs []*job) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range jobs {
		if r.open[j.index] == nil {
			r.open[j.index] = new(openDelivery)
		}
		r.open[j.index].jobs = append(r.open[j.index].jobs, j)
		r.open[j.index].unfinished++
	}
}

// finished is called by the lane that has finished the job.
func (r *earlyReporter) finished(ctx context.Context, j *job) {
	if r == nil {
		return
	}
	if jobs := r.takeIfComplete(j.index); jobs != nil {
		defer r.reporting.Done()
		r.consumer.reportAll(ctx, r.batch, appendEntries(nil, jobs))
	}
}

// takeIfComplete returns a delivery's jobs, if it is the caller's task to report them.
func (r *earlyReporter) takeIfComplete(index int) []*job {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.open[index]
	d.unfinished--
	if d.unfinished > 0 || r.answered {
		return nil
	}
	delete(r.open, index)
	r.reported[index] = true
	r.reporting.Add(1)
	return d.jobs
}

// stop ends early reports, and waits for those that are under way.
func (r *earlyReporter) stop() {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.answered = true
	r.mu.Unlock()
	r.reporting.Wait()
}

// unreported returns the entries that are left for Process to report. Call it after stop.
func (r *earlyReporter) unreported(entries []entry) (left []entry) {
	if r == nil {
		return entries
	}
	for _, e := range entries {
		if !r.reported[e.index] {
			left = append(left, e)
		}
	}
	return left
}
