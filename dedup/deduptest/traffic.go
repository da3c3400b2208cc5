package deduptest

// This file has the schedules in which nothing fails, but the messages arrive otherwise.

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// rivalPatience is how long a staged transaction waits for its rival, which may itself
// be waiting for that transaction's locks.
const rivalPatience = time.Second

// resent returns the deliveries as they would arrive if they were sent again.
func resent(deliveries []dedup.Delivery) []dedup.Delivery {
	copies := slices.Clone(deliveries)
	for i := range copies {
		d := &copies[i]
		d.ID += "-resent"
		d.OriginalID = ""
		d.Receives = 1
		if d.ArrivalID != "" {
			d.ArrivalID = rand.Text()
		}
		if !d.SentAt.IsZero() {
			d.SentAt = d.SentAt.Add(time.Minute)
		}
	}
	return copies
}

// inBatches delivers each batch to a new worker. It stops at one that leaves a message
// in the queue, so that nothing overtakes that message.
func inBatches(batches ...[]dedup.Delivery) func(*Run) {
	return func(r *Run) {
		r.left = nil
		for _, batch := range batches {
			if len(r.left) == 0 {
				r.left = unacknowledged(batch, r.deliver(r.worker(1), batch, nil))
			} else {
				r.left = append(r.left, batch...)
			}
		}
	}
}

func resends(seen rehearsal) []schedule {
	all := []schedule{{"resent under new ids", inBatches(seen.deliveries, resent(seen.deliveries))}}
	if len(seen.deliveries) == 1 {
		return all
	}
	for i, d := range seen.deliveries {
		all = append(all, schedule{d.ID + " resent after the rest", inBatches(seen.deliveries, resent(seen.deliveries[i:i+1]))})
	}
	return all
}

func splits(seen rehearsal) []schedule {
	var all []schedule
	ds := seen.deliveries
	for i := 1; i < len(ds); i++ {
		all = append(all, schedule{"split before " + ds[i].ID, inBatches(ds[:i], ds[i:])})
	}
	if len(ds) > 2 {
		all = append(all, schedule{"one message to a batch", inBatches(slices.Collect(slices.Chunk(ds, 1))...)})
	}
	return all
}

func reorderings(seen rehearsal) []schedule {
	var all []schedule
	for i, s := range seen.strands[:len(seen.strands)-1] {
		all = append(all, schedule{s.name() + " delivered last", inBatches(slices.Concat(seen.allBut(i), s))})
	}
	if len(seen.strands) > 2 {
		reversed := slices.Clone(seen.strands)
		slices.Reverse(reversed)
		all = append(all, schedule{"delivered in reverse", inBatches(slices.Concat(reversed...))})
	}
	return all
}

func rivals(seen rehearsal) []schedule {
	if seen.largestGroup == 0 || len(seen.strands) < 2 {
		return nil
	}
	var all []schedule
	for i, s := range seen.strands {
		all = append(all, schedule{"a rival between the staging and the commit of " + s.name(), func(r *Run) { r.race(s, seen.allBut(i)) }})
	}
	return all
}

// race has a rival process others while the first transaction of own is staged.
func (r *Run) race(own, others []dedup.Delivery) {
	rival := r.worker(1)
	rivalDone := make(chan struct{})
	startRival := sync.OnceFunc(func() {
		go func() {
			defer close(rivalDone)
			others = unacknowledged(others, r.deliver(rival, others, nil))
		}()
		select {
		case <-rivalDone:
		case <-time.After(rivalPatience):
		}
	})
	results := r.invoke(whenStaged(r.ctx, func(int) { startRival() }), r.worker(1), own)
	startRival() // in case nothing was staged
	<-rivalDone
	r.left = slices.Concat(unacknowledged(own, results), others)
}

// allBut returns the messages of every strand but the ith.
func (seen rehearsal) allBut(i int) []dedup.Delivery {
	return slices.Concat(slices.Concat(seen.strands[:i], seen.strands[i+1:])...)
}

func (s strand) name() string {
	if len(s) == 1 {
		return s[0].ID
	}
	return fmt.Sprintf("%s and its followers", s[0].ID)
}
