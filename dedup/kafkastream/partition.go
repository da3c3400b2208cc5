package kafkastream

import (
	"context"
	"fmt"
	"sync"
	"time"
)

type partitionID struct {
	topic  string
	number int32
}

func (id partitionID) String() string { return fmt.Sprintf("%s-%d", id.topic, id.number) }

func (id partitionID) asMap() map[string][]int32 { return map[string][]int32{id.topic: {id.number}} }

// A partition is one spell of owning a partition. It has a goroutine of its own.
type partition struct {
	*worker
	id      partitionID
	backlog *backlog
	done    chan struct{}
	stop    func() // returns once it is at rest, or has been given up on

	// These end in this order.
	open  context.Context // while work may start
	work  context.Context // while handlers may run
	owner context.Context // while offsets may be committed

	endOpen, endWork, endOwner context.CancelFunc
}

func (w *worker) startPartition(id partitionID) *partition {
	p := &partition{worker: w, id: id, done: make(chan struct{})}
	p.backlog = newBacklog(p.setPaused)
	p.stop = sync.OnceFunc(p.drain)
	p.open, p.endOpen = context.WithCancel(w.running)
	p.owner, p.endOwner = context.WithCancel(context.WithoutCancel(w.running))
	p.work, p.endWork = context.WithCancel(p.owner)

	var jobs sync.WaitGroup
	jobs.Go(p.settleBatches)
	// Workers that shared the replay queue would each get only some of a letter's parts.
	if w.cfg.ReplayURL != "" && id == (partitionID{w.cfg.Topics[0], 0}) {
		jobs.Go(newReplayer(w, p.open, p.work).run)
	}
	go func() {
		jobs.Wait()
		close(p.done)
	}()
	return p
}

func (p *partition) setPaused(paused bool) {
	if paused {
		p.client.PauseFetchPartitions(p.id.asMap())
	} else {
		p.client.ResumeFetchPartitions(p.id.asMap())
	}
}

// disown ends all work, and forbids any further commit.
func (p *partition) disown() {
	p.endOpen()
	p.endOwner()
}

func (p *partition) drain() {
	defer p.disown()
	p.endOpen()
	if p.restsWithin(p.cfg.Drain) {
		return
	}
	p.warn("cancelling what still runs", fmt.Errorf("Config.Drain, %v, has run out", p.cfg.Drain), "partition", p.id.String())
	p.endWork()
	if limit := 2 * p.cfg.Timeout; !p.restsWithin(limit) {
		p.alarm("abandoning a handler", fmt.Errorf("it was cancelled %v ago", limit), "partition", p.id.String())
	}
}

func (p *partition) restsWithin(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}
