package dedup

import (
	"context"
	"sync"
	"time"
)

const (
	// prefetchTimeout bounds the batched read, which only saves cost.
	prefetchTimeout = 2 * time.Second

	// Every record is read first once resends waste more than this many writes for
	// each message. A DynamoDB read costs 0.2 writes, and the rest allows for the
	// extra round trip.
	worthReading = 0.25

	// resendWindow is roughly how many messages a resendGauge looks back over.
	resendWindow = 100
)

// prefetch reads, in one call for each route, the records of messages that are likely to be
// duplicates: redelivered ones, or all if the producer has been resending.
func (b *batchRun) prefetch(jobs []*job) {
	if len(b.consumer.router.routes) == 1 {
		b.prefetchRoute(jobs)
		return
	}
	inParallel(byRoute(jobs), b.consumer.cfg.Concurrency, b.prefetchRoute)
}

func (b *batchRun) prefetchRoute(jobs []*job) {
	route := jobs[0].route
	resending := route.resends.wastePerMessage() > worthReading
	var (
		likely []*attempt
		marked []*job // those whose marks are read too
	)
	for _, j := range jobs {
		if j.cacheMiss && (j.mayBeRedelivery || resending) {
			likely = append(likely, &j.attempt)
		}
		if j.mustReadMark() {
			likely = append(likely, j.markAttempt())
			marked = append(marked, j)
		}
	}
	if len(likely) == 0 || !b.canStartWork() {
		return
	}
	ctx, cancel := context.WithTimeout(b.workCtx, prefetchTimeout)
	defer cancel()
	if route.records.read(ctx, likely...) != nil {
		return // each lane will find out what it needs
	}
	for _, j := range marked {
		j.mark.unread = false
	}
}

// noteResends adds up the writes that resent messages wasted in a batch, or would
// have wasted without a read.
func noteResends(lanes []*lane) {
	type sum struct{ messages, wasted int }
	sums := map[*route]sum{}
	for _, l := range lanes {
		for rest := l.jobs; len(rest) > 0; {
			route := rest[0].route
			n := 1
			for n < min(len(rest), route.maxGroup) && rest[n].route == route {
				n++
			}
			firstDeliveries, anyResent := countFirstDeliveries(rest[:n])
			total := sums[route]
			total.messages += firstDeliveries
			if anyResent {
				total.wasted += mismatchCost(route.mode, n)
			}
			sums[route] = total
			rest = rest[n:]
		}
	}
	for route, total := range sums {
		route.resends.add(total.messages, total.wasted)
	}
}

// countFirstDeliveries counts the jobs that gave no sign of being duplicates, and
// reports whether any of them proved to be one.
func countFirstDeliveries(jobs []*job) (count int, anyResent bool) {
	for _, j := range jobs {
		if j.cacheMiss && !j.mayBeRedelivery && j.earlierCopy == nil {
			count++
			anyResent = anyResent || j.currentResult().Outcome == Duplicate
		}
	}
	return count, anyResent
}

// mismatchCost is the number of writes that DynamoDB bills when a record is in the
// way. A transaction costs double, for each record and for the handler's write.
func mismatchCost(mode Mode, groupSize int) int {
	if mode.commits() {
		return 2 * (groupSize + 1)
	}
	return 1
}

// A resendGauge is a moving average of the writes that resends waste.
type resendGauge struct {
	mu      sync.Mutex
	average float64
}

func (g *resendGauge) add(messages, wasted int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.average = (g.average*resendWindow + float64(wasted)) / float64(resendWindow+messages)
}

func (g *resendGauge) wastePerMessage() float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.average
}
