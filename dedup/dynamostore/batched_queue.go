package dynamostore

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
)

const (
	maxStatements = 25

	// A request with a completion in it waits for handlers that are still running,
	// until none has joined it for quietTime. No request waits past maxLinger.
	quietTime = 2 * time.Millisecond
	maxLinger = 10 * time.Millisecond

	// Every request also yields to goroutines that are ready to run, until none has
	// joined it for quietYields. On an idle process that takes some microseconds, where
	// the shortest timer takes a millisecond. On a throttled one it follows the work
	// done, and not the clock.
	quietYields = 100
)

// A call is one write that waits for its reply.
type call struct {
	ctx       context.Context
	write     dedup.Write
	statement types.BatchStatementRequest
	reply     chan reply
}

// A request is the calls that travel together.
type request struct {
	ctx    context.Context // ends when it has been answered, or every caller has left
	cancel context.CancelFunc
	joined chan struct{} // signals that the request has changed

	// The queue's mutex guards these.
	calls     []*call
	left      int // how many callers have given up
	hasUpdate bool
}

func (r *request) signal() {
	select {
	case r.joined <- struct{}{}:
	default:
	}
}

// A queue sorts calls into requests, and decides when each is sent.
type queue struct {
	mu     sync.Mutex
	open   *request             // the one that takes new calls, if any
	leases map[string]time.Time // by record id, the ends of leases whose next write is awaited

	// strays holds, by claimant, the Done channel of each request that still carries a
	// claim whose caller has left.
	strays sync.Map
}

type claimant struct{ recordID, owner string }

// join adds the call to a request. If it opened the request, the caller must have it sent.
func (q *queue) join(c *call) (req *request, opened bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	id := c.write.Record.ID
	delete(q.leases, id)
	if q.open != nil && slices.ContainsFunc(q.open.calls, func(other *call) bool { return other.write.Record.ID == id }) {
		q.seal(q.open)
	}
	if q.open == nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(c.ctx))
		q.open = &request{ctx: ctx, cancel: cancel, joined: make(chan struct{}, 1), calls: make([]*call, 0, maxStatements)}
		opened = true
	}
	req = q.open
	req.calls = append(req.calls, c)
	req.hasUpdate = req.hasUpdate || c.write.Prev != nil
	req.signal()
	if len(req.calls) == maxStatements {
		q.seal(req)
	}
	return req, opened
}

// leave notes that a caller gave up, and abandons the request with the last of them.
func (q *queue) leave(req *request, c *call) {
	if c.write.Prev == nil {
		key := claimant{c.write.Record.ID, c.write.Record.Owner}
		q.strays.Store(key, req.ctx.Done())
		context.AfterFunc(req.ctx, func() { q.strays.CompareAndDelete(key, req.ctx.Done()) })
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	req.left++
	if req.left == len(req.calls) {
		q.seal(req)
		req.cancel()
	}
}

// strayClaimBefore returns nil, unless the claim that w replaces may still be on its way.
// It then returns a channel that is closed when that claim's request has ended.
func (q *queue) strayClaimBefore(w dedup.Write) <-chan struct{} {
	if w.Prev == nil {
		return nil
	}
	stray, _ := q.strays.Load(claimant{w.Record.ID, w.Prev.Owner})
	ended, _ := stray.(<-chan struct{})
	return ended
}

// seal closes the request to new calls. The mutex must be held.
func (q *queue) seal(req *request) {
	if q.open == req {
		q.open = nil
		req.signal()
	}
}

// noteLeases remembers the leases that were just written, as their completions will follow.
func (q *queue) noteLeases(calls []*call, responses []types.BatchStatementResponse) {
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.leases == nil {
		q.leases = map[string]time.Time{}
	}
	maps.DeleteFunc(q.leases, func(_ string, end time.Time) bool { return end.Before(now) })
	for i, c := range calls {
		if w := &c.write; responses[i].Error == nil && !w.Record.LeaseEnd.IsZero() {
			q.leases[w.Record.ID] = now.Add(w.Record.LeaseEnd.Sub(w.Now))
		}
	}
}

// gather lingers for more calls, and returns those whose callers still wait.
func (q *queue) gather(req *request) []*call {
	deadline := time.Now().Add(maxLinger)
	q.awaitHandlers(req, deadline)
	q.yield(req, deadline)

	q.mu.Lock()
	defer q.mu.Unlock()
	q.seal(req)
	return slices.DeleteFunc(slices.Clone(req.calls), func(c *call) bool { return c.ctx.Err() != nil })
}

func (q *queue) awaitHandlers(req *request, deadline time.Time) {
	if !q.expectsMore(req) {
		return
	}
	quiet := time.NewTimer(quietTime)
	defer quiet.Stop()
	for q.expectsMore(req) {
		select {
		case <-req.joined:
			quiet.Reset(min(quietTime, time.Until(deadline)))
		case <-quiet.C:
			return
		}
	}
}

func (q *queue) expectsMore(req *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.open == req && req.hasUpdate && len(q.leases) > 0
}

func (q *queue) yield(req *request, deadline time.Time) {
	for quiet := 0; quiet < quietYields && q.isOpen(req) && time.Now().Before(deadline); quiet++ {
		runtime.Gosched()
		select {
		case <-req.joined:
			quiet = 0
		default:
		}
	}
}

func (q *queue) isOpen(req *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.open == req
}
