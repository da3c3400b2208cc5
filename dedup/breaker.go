package dedup

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// ErrOutage is in the error of a [Deferred] message that was put off because what
// the handler calls seems to be down. See [Config.RideOut].
var ErrOutage = errors.New("there seems to be an outage")

const (
	// The breaker opens when this many different keys fail with no success between.
	keysToOpen = 5

	// probeInterval is the time between the messages that an open breaker lets through.
	probeInterval = 10 * time.Second

	maxFailingKeys = 1000
)

// A breaker tells an outage from poison. Poison fails while other keys succeed. In
// an outage, different keys fail and none succeeds. A nil breaker is always closed.
//
// Circuit-breaker libraries count calls and not keys, so to them one message that
// is retried five times looks like an outage.
type breaker struct {
	logger *slog.Logger

	mu          sync.Mutex
	failing     map[string]bool // the keys that have failed since the last success
	lastSuccess time.Time
	lastProbe   time.Time     // or when it opened
	probing     chan struct{} // closed when the probe that is running ends; nil if none is
	history     failureHistory
}

func (b *breaker) isOpen() bool { return len(b.failing) >= keysToOpen }

// isQuiet reports whether no key has failed since the last success.
func (b *breaker) isQuiet() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.failing) == 0
}

// A passage is a breaker's answer to a message that wants to run.
type passage struct {
	allowed     bool
	isProbe     bool      // the caller must call endProbe
	lastSuccess time.Time // of any key, as the message set out
	failures    int       // that the breaker had seen by then
}

// pass decides whether a message may run. While a probe is running, it waits for
// that, up to giveUpAt, so that a whole batch runs as soon as an outage is over.
func (b *breaker) pass(ctx context.Context, key string, giveUpAt time.Time) passage {
	if b == nil {
		return passage{allowed: true}
	}
	for {
		p, probing := b.tryPass(key)
		if probing == nil {
			return p
		}
		ctx, cancel := contextUntil(ctx, giveUpAt)
		select {
		case <-probing:
			cancel()
		case <-ctx.Done():
			cancel()
			return passage{}
		}
	}
}

// tryPass returns an answer or, if a probe is running, the channel to wait on.
func (b *breaker) tryPass(key string) (p passage, probing <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	interval := probeInterval
	if b.failing[key] {
		interval *= 3 // it may be poison, which must not take every probe
	}
	switch {
	case !b.isOpen():
		return passage{allowed: true, lastSuccess: b.lastSuccess}, nil
	case b.probing != nil:
		return passage{}, b.probing
	case time.Since(b.lastProbe) < interval:
		return passage{}, nil
	}
	b.probing = make(chan struct{})
	return passage{allowed: true, isProbe: true, lastSuccess: b.lastSuccess}, nil
}

// stillAllows brings a passage up to date after a wait, in which the breaker may have opened.
func (b *breaker) stillAllows(p *passage) bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	p.lastSuccess = b.lastSuccess
	p.failures = b.history.failures
	return p.isProbe || !b.isOpen()
}

// endProbe lets the messages that waited for a probe go on. If the probe showed
// nothing, as when it was a duplicate, one of them is the next.
func (b *breaker) endProbe(outcome Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if outcome == Deferred || outcome == Unavailable || outcome == Interrupted {
		b.lastProbe = time.Now()
	}
	close(b.probing)
	b.probing = nil
}

// noteSuccess takes in the success of the message that had that passage.
func (b *breaker) noteSuccess(p passage) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isOpen() {
		b.logger.Warn("the breaker has closed: a message succeeded")
	}
	clear(b.failing)
	b.lastSuccess = time.Now()
	b.history.noteSuccess(p)
}

// failureEvidence is what the breaker knows of a key that has just failed.
type failureEvidence struct {
	breakerOpen bool

	// failsAlone means that no other key has failed since the last success. The first failure
	// that a new worker sees does not show that, as the worker may have started in an outage.
	failsAlone bool

	// These say whether another message has succeeded since the key first failed, and
	// whether that message also set out after the failure.
	successFollowed, laterCallSucceeded bool
}

func (b *breaker) noteFailure(key string) failureEvidence {
	b.mu.Lock()
	defer b.mu.Unlock()
	wasOpen := b.isOpen()
	isNew := b.lastSuccess.IsZero() && len(b.failing) == 0
	if len(b.failing) < maxFailingKeys {
		b.failing[key] = true
	}
	if b.isOpen() && !wasOpen {
		b.lastProbe = time.Now()
		b.logger.Error("the breaker has opened: different messages keep failing, so they are put off and not counted")
	}
	evidence := failureEvidence{breakerOpen: b.isOpen(), failsAlone: len(b.failing) == 1 && !isNew}
	if b.isOpen() {
		clear(b.history.firstFailure) // what came before an outage says nothing of what follows
	} else {
		evidence.successFollowed, evidence.laterCallSucceeded = b.history.noteFailure(key)
	}
	return evidence
}

// noteOwnFailure takes in a failure that is known to be no sign of an outage.
func (b *breaker) noteOwnFailure(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history.noteFailure(key)
}
