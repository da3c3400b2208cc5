package dedup

import (
	"sync"
	"time"
)

// A pace remembers how long a route's handler has lately taken for one message.
// It follows a slower run at once, and a faster one gradually.
type pace struct {
	mu         sync.Mutex
	perMessage time.Duration
}

func (p *pace) note(took time.Duration, messages int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.perMessage = max(took/time.Duration(messages), p.perMessage*9/10)
}

// timeNeeded returns the time to allow for one more message.
func (p *pace) timeNeeded() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.perMessage * 5 / 4
}

// groupLimit returns how many messages a handler can take in half of the time that
// it has. It is at least one, and at most limit.
func (p *pace) groupLimit(available time.Duration, limit int) int {
	needed := p.timeNeeded()
	if needed == 0 {
		return limit
	}
	return int(max(1, min(int64(limit), int64(available/2/needed))))
}
