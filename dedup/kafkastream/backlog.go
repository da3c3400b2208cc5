package kafkastream

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A batch ends at batchRecords, or once it has batchBytes. A partition is not fetched
// while backlogBatches are waiting.
const (
	batchRecords   = 500
	batchBytes     = 1 << 20
	backlogBatches = 4
)

// A backlog holds the records that one partition has fetched and not yet begun.
type backlog struct {
	setPaused func(paused bool)
	added     chan struct{} // has a token if records may be waiting

	mu      sync.Mutex
	records []*kgo.Record
	bytes   int
	paused  bool
}

func newBacklog(setPaused func(bool)) *backlog {
	return &backlog{setPaused: setPaused, added: make(chan struct{}, 1)}
}

func (b *backlog) add(records []*kgo.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = append(b.records, records...)
	for _, r := range records {
		b.bytes += sizeOf(r)
	}
	b.pauseIfFull()
	select {
	case b.added <- struct{}{}:
	default:
	}
}

// next waits for a batch. It returns nil once ctx has ended.
func (b *backlog) next(ctx context.Context) []*kgo.Record {
	for ctx.Err() == nil {
		if batch := b.take(); len(batch) > 0 {
			return batch
		}
		select {
		case <-b.added:
		case <-ctx.Done():
		}
	}
	return nil
}

func (b *backlog) take() []*kgo.Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	var count, bytes int
	for count < min(len(b.records), batchRecords) && bytes < batchBytes {
		bytes += sizeOf(b.records[count])
		count++
	}
	batch := slices.Clone(b.records[:count])
	b.records = slices.Delete(b.records, 0, count)
	b.bytes -= bytes
	b.pauseIfFull()
	return batch
}

func (b *backlog) pauseIfFull() {
	full := len(b.records) >= backlogBatches*batchRecords || b.bytes >= backlogBatches*batchBytes
	if full != b.paused {
		b.paused = full
		b.setPaused(full)
	}
}

func sizeOf(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}
