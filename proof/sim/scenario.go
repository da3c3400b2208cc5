package sim

import (
	"fmt"
	"time"
)

// Times are short and close together, so that they often cross.
const (
	timeout   = 3*time.Second + 7 // of an invocation, if it has a deadline
	lease     = 3 * time.Second   // if it has none
	clockSkew = time.Second       // the most by which two workers' clocks differ
	retention = 24 * time.Hour
	drainTime = 20 * time.Minute

	maxReceiveCount = 8
)

// A scenario is the settings of one run.
type scenario struct {
	mode                                     mode
	fifo, lanes, hold, deadline, deadLetters bool
	workerCount, batchSize, concurrency      int
	maxAttempts, cacheSize, txLimit          int
	visibility, sendWindow                   time.Duration
	rates                                    map[string]float64 // by fault
}

func (w *world) choose() {
	setting := func(name string, p float64) bool {
		on := w.chance(p)
		if !on {
			name = "no " + name
		}
		w.count("setting: " + name)
		return on
	}
	w.mode = pick(w, modes()...)
	w.count("mode: " + w.mode.name)
	w.fifo, w.deadline, w.deadLetters = setting("FIFO", 0.5), setting("deadline", 0.6), setting("dead-letter URL", 0.8)
	w.lanes, w.hold = !w.fifo && setting("lanes", 0.5), w.mode.leased && setting("hold", 0.3)
	w.workerCount, w.batchSize, w.concurrency = pick(w, 2, 3, 4), pick(w, 1, 3, 10, 10), pick(w, 1, 2, 100)
	w.maxAttempts, w.cacheSize, w.txLimit = pick(w, 1, 2, 3), pick(w, -1, 100, 100), pick(w, 2, 100, 100)
	w.visibility, w.rates = w.between(timeout, 4*timeout), map[string]float64{}
	w.sendWindow = pick(w, dedupWindow, time.Second) // few runs last the real one out
	w.tracef("%s: fifo=%t lanes=%t hold=%t deadline=%t deadLetters=%t batch=%d concurrency=%d attempts=%d cache=%d visibility=%v",
		w.mode.name, w.fifo, w.lanes, w.hold, w.deadline, w.deadLetters, w.batchSize, w.concurrency, w.maxAttempts, w.cacheSize, w.visibility)
}

// A nature is how a payload fares.
type nature string

const (
	healthy    nature = "healthy"
	poison     nature = "poison"  // its handler fails, until a fix is deployed
	invalid    nature = "invalid" // the same, but with a permanent error
	unwanted   nature = "unwanted"
	unreadable nature = "unreadable"
	keyless    nature = "keyless"
)

// body is a payload as the handler sees it. Versions of one key conflict.
type body struct {
	Key     string `json:"key"`
	Version int    `json:"version"`
	Lane    string `json:"lane"`
}

func (b body) String() string { return fmt.Sprintf("%s.%d", b.Key, b.Version) }

// produce sends a few keys, some of them again and some with another payload.
func (w *world) produce() {
	span := pick(w, time.Millisecond, time.Millisecond, time.Second, 15*time.Second)
	lanes := pick(w, []string{"a"}, []string{"a", "b"}, []string{"a", "b", "c"})
	for i := range 2 + w.rand.IntN(5) {
		b := body{Key: fmt.Sprint("k", i), Lane: pick(w, lanes...)}
		for range pick(w, 1, 1, 1, 1, 2) {
			b.Version++
			p := w.oracle.add(b, pick(w, healthy, healthy, healthy, healthy, healthy, pick(w, poison, poison, invalid), pick(w, unwanted, unreadable, keyless)))
			if w.mode.steps && !p.malformed() && w.chance(0.3) {
				w.after(w.between(0, span), func() { w.callOutside(p.body) })
			}
			for range pick(w, 1, 1, 2, 3) {
				group := b.Lane
				// Parallel lanes race for a shared key before any call is made, which would not replay.
				if w.concurrency == 1 && w.chance(0.2) {
					group = pick(w, lanes...)
				}
				w.after(w.between(0, span), func() { w.queue.send(&message{payload: p, group: group}) })
			}
		}
	}
}

func (p *payload) text() string {
	switch p.nature {
	case unreadable:
		return `{"key":`
	case keyless:
		return `{"version":1}`
	}
	return fmt.Sprintf(`{"key":%q,"version":%d,"lane":%q}`, p.Key, p.Version, p.Lane)
}
