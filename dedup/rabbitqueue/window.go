package rabbitqueue

import (
	"crypto/rand"
	"sync"
)

// A window counts the messages that a session holds, to tell when retries crowd out
// new ones. A subscription's prefetch is fixed, but a new subscription starts with all
// of it free, while the messages of the old one stay unacknowledged on the channel.
type window struct {
	prefetch, maxWaiting int
	changed              chan struct{} // has a token if crowded is worth asking again

	mu       sync.Mutex
	current  string // the subscription's tag
	held     int    // its messages
	retrying int    // those of them that have needed a retry
	earlier  int    // the messages of earlier subscriptions
}

func newWindow(cfg Config) *window {
	return &window{prefetch: cfg.Prefetch, maxWaiting: cfg.MaxWaiting, changed: make(chan struct{}, 1)}
}

// next begins the count for a new subscription, and returns its tag.
func (w *window) next() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.earlier += w.held
	w.held = 0
	w.retrying = 0
	w.current = "sqsonce-" + rand.Text()
	return w.current
}

func (w *window) tag() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current
}

// crowded reports whether retries take half of the prefetch, and there is room for more.
func (w *window) crowded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return 2*w.retrying >= w.prefetch && w.earlier+w.prefetch <= w.maxWaiting
}

func (w *window) full() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.held >= w.prefetch
}

func (w *window) add() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held++
}

func (w *window) noteRetry(m *message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !m.retrying && m.raw.ConsumerTag == w.current {
		m.retrying = true
		w.retrying++
		w.notify()
	}
}

func (w *window) remove(m *message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if m.raw.ConsumerTag != w.current {
		w.earlier--
		w.notify()
		return
	}
	w.held--
	if m.retrying {
		w.retrying--
	}
}

func (w *window) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}
