package sqsapi

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// Slots bounds the messages that a worker holds, or has asked for.
type Slots struct {
	free *semaphore.Weighted

	// turn lets one receiver wait at a time, so that slots which are freed together
	// go to one receive.
	turn *semaphore.Weighted
}

// NewSlots returns n free slots.
func NewSlots(n int) *Slots {
	return &Slots{free: semaphore.NewWeighted(int64(n)), turn: semaphore.NewWeighted(1)}
}

// Reserve waits for one slot, and takes up to MaxEntries. It returns 0 if ctx ends first.
func (s *Slots) Reserve(ctx context.Context) int {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return 0
	}
	defer s.turn.Release(1)
	if err := s.free.Acquire(ctx, 1); err != nil {
		return 0
	}
	n := 1
	for n < MaxEntries && s.free.TryAcquire(1) {
		n++
	}
	return n
}

// Release frees n slots.
func (s *Slots) Release(n int) { s.free.Release(int64(n)) }

// linger is how long an entry waits for others to share its call.
const linger = 10 * time.Millisecond

// Gather returns first, and what follows it within a short time, up to size entries.
func Gather[E any](first E, more <-chan E, size int) []E {
	entries := []E{first}
	timeUp := time.After(linger)
	for len(entries) < size {
		select {
		case entry, open := <-more:
			if !open {
				return entries
			}
			entries = append(entries, entry)
		case <-timeUp:
			return entries
		}
	}
	return entries
}
