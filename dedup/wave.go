package dedup

// A batch can hold far more than it seems to, once its payloads are fetched, inflated
// and split. So it is run in waves, each of which is unwrapped, read and finished
// before the next. An ordinary batch is one wave.

import (
	"errors"
	"slices"

	"github.com/sqsonce/sqsonce/internal/once"
)

const (
	// A wave ends when it holds more events than this, or Config.MaxPayload of
	// unwrapped payloads.
	eventsPerWave = 10_000

	// unwrapWindow is the number of messages that are unwrapped in parallel.
	unwrapWindow = 100
)

// work runs the whole batch.
func (b *batchRun) work() {
	var (
		jobs []*job
		size int
	)
	cfg := &b.consumer.cfg
	for start := 0; start < len(b.deliveries) && b.canStartWork(); start += unwrapWindow {
		window := b.deliveries[start:min(start+unwrapWindow, len(b.deliveries))]
		early := b.unwrapEarly(window)
		for i, d := range window {
			var u unwrapping
			if early != nil {
				u = early[i]
				early[i] = unwrapping{}
			}
			if early == nil || errors.Is(u.err, ErrPayloadTooLarge) && len(window) > 2 {
				u = b.unwrap(b.workCtx, d, cfg.MaxPayload)
			}
			jobs = b.appendJobs(jobs, start+i, u)
			size += u.size
			if len(jobs) > eventsPerWave || len(cfg.Unwrap) > 0 && size >= cfg.MaxPayload {
				b.runWave(jobs)
				jobs = nil
				size = 0
				if !b.canStartWork() {
					return
				}
			}
		}
	}
	b.runWave(jobs)
}

// unwrapEarly unwraps messages in parallel, as that may mean fetching them. Each gets
// a share of twice the limit. One that needs more is unwrapped again, in its turn.
// It returns nil if Config.Unwrap has no steps.
func (b *batchRun) unwrapEarly(window []Delivery) []unwrapping {
	cfg := &b.consumer.cfg
	if len(cfg.Unwrap) == 0 {
		return nil
	}
	share := min(cfg.MaxPayload, 2*cfg.MaxPayload/len(window))
	early := make([]unwrapping, len(window))
	forEachIndex(len(window), cfg.Concurrency, func(i int) { early[i] = b.unwrap(b.workCtx, window[i], share) })
	return early
}

// appendJobs makes a job of each event that a delivery holds.
func (b *batchRun) appendJobs(jobs []*job, index int, u unwrapping) []*job {
	if u.err != nil {
		j := newJob(index, b.deliveries[index])
		j.dismissal = unwrapResult(b.workCtx, u.err, b.consumer.cfg.MaxPayload)
		return append(jobs, j)
	}
	var letter *once.Call
	if len(u.events) > 1 {
		letter = once.New()
	}
	for _, event := range u.events {
		j := newJob(index, event)
		j.letter = letter
		jobs = append(jobs, j)
	}
	return jobs
}

func (b *batchRun) runWave(jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	b.account.begin(jobs)
	b.early.expect(jobs)
	var scratch reading
	for _, j := range jobs {
		j.read(b, &scratch)
	}
	b.prefetch(jobs)

	lanes := b.planLanes(jobs)
	if b.stream {
		b.watchForCrashes(jobs, lanes)
	}
	wave := newBulkMeeting(len(lanes), b.consumer.cfg.Concurrency)
	inParallel(lanes, b.consumer.cfg.Concurrency, func(l *lane) {
		defer wave.laneEnded()
		l.meeting = wave
		l.run()
	})
	for _, l := range lanes {
		if l.stopped {
			b.stoppedLanes[l.name] = true
		}
	}
	noteResends(lanes)
	b.account.end()
}

// byRoute sorts jobs by their route, in the order of first appearance.
func byRoute(jobs []*job) (groups [][]*job) {
	for _, j := range jobs {
		i := slices.IndexFunc(groups, func(group []*job) bool { return group[0].route == j.route })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], j)
	}
	return groups
}
