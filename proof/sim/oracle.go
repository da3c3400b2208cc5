package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// The invariants.
const (
	acknowledged = "no acknowledgement without an effect or a dead letter"
	once         = "no effect repeated"
	exclusive    = "no attempt during a live lease"
	final        = "no attempt after a recorded success"
	warned       = "a repeat is told of doubt, under the same key"
	ordered      = "FIFO order"
	spared       = "no healthy message dead-lettered"
	punctual     = "a valid response before the deadline"
	drains       = "everything drains"
	counted      = "only a handler's failures are counted"
	committed    = "nothing sent unless committed"
	delivers     = "no outbox given up unsent"
	identical    = "one id and one content for each message"
	replayed     = "a step gives its stored result"
)

var errInvalid = errors.New("the payload is invalid")

// The oracle judges by what handlers did and what reached the table and the
// queues, never by what the engine says of it.
type oracle struct {
	w        *world
	payloads map[body]*payload
	keys     map[string]*history
	steps    map[string]*stepHistory // by record id
}

// A payload is what the copies of a message have in common.
type payload struct {
	body
	nature  nature
	history *history
	fixed   bool // its handler has been mended

	effected  bool
	outbox    []*emission // that committed with its effect
	receives  int
	failures  int
	condemned bool // its handler failed permanently, or often enough
}

func (p *payload) malformed() bool { return p.nature == unreadable || p.nature == keyless }

func (p *payload) unsent() bool { return slices.ContainsFunc(p.outbox, (*emission).pending) }

// A history is what has happened under one key.
type history struct {
	versions int
	failures int
	done     *payload  // the first to have its effect
	recorded bool      // the table has said COMPLETED
	lapsed   bool      // an earlier lease ran out
	doubted  bool      // the table has said so
	leaseEnd time.Time // of the stored record, if it is INPROGRESS
	token    string
	attempts []*attempt
}

// outlived reports whether any lease has run out, by any worker's clock.
func (h *history) outlived() bool {
	return h.lapsed || !h.leaseEnd.IsZero() && time.Until(h.leaseEnd) < clockSkew/2
}

// doubt reports whether any attempt has ended with its effect unknown.
func (h *history) doubt() bool {
	return h.outlived() || slices.ContainsFunc(h.attempts, func(a *attempt) bool { return a.uncertain || a.cut })
}

// An attempt is one run of a handler whose effect is outside the store.
type attempt struct {
	*call
	uncertain bool
}

func newOracle(w *world) *oracle {
	return &oracle{w, map[body]*payload{}, map[string]*history{}, map[string]*stepHistory{}}
}

func (o *oracle) add(b body, n nature) *payload {
	if o.keys[b.Key] == nil {
		o.keys[b.Key] = &history{}
		o.steps[stepID(charge, b.Key)], o.steps[stepID(email, b.Key)] = &stepHistory{}, &stepHistory{}
	}
	p := &payload{body: b, nature: n, history: o.keys[b.Key]}
	if !p.malformed() {
		p.history.versions++
	}
	o.payloads[b] = p
	return p
}

// admit sees a handler or a step start.
func (o *oracle) admit(c *call, h *history, try dedup.Attempt) *attempt {
	w, a := o.w, &attempt{call: c}
	if !w.mode.leased {
		return a
	}
	if h.recorded {
		w.violate(final, "%v starts", c)
	}
	if h.done != nil && !try.Doubt || h.token != "" && h.token != try.IdempotencyKey {
		w.violate(warned, "%v starts as if it were the first", c)
	}
	if i := slices.IndexFunc(h.attempts, (*attempt).entitled); i >= 0 {
		w.violate(exclusive, "%v starts while %v runs", c, h.attempts[i].call)
	}
	h.token, h.attempts = try.IdempotencyKey, append(h.attempts, a)
	return a
}

// entitled reports whether the handler is running and may count on being alone:
// until its deadline or, with none, until it is told to stop.
func (a *attempt) entitled() bool {
	if !a.deadline.IsZero() {
		return !a.returned && time.Now().Before(a.deadline)
	}
	return !a.returned && !a.worker.dead && !a.frozen() && a.ctx.Err() == nil
}

// wrote sees a record replace old, which is zero if there was none.
func (o *oracle) wrote(c *call, old, r dedup.Record) {
	h := o.keys[strings.TrimPrefix(r.ID, "sim#")]
	switch step := o.steps[r.ID]; {
	case step != nil:
		if h = &step.history; r.Status == dedup.StatusCompleted {
			o.completed(c, step, r)
		}
	case r.Failures > h.failures:
		o.w.violate(counted, "%v counts %d failures of %d", c, r.Failures, h.failures)
	case r.Status == dedup.StatusCommitted && !r.Expires.IsZero():
		o.w.violate(delivers, "%v lets an outbox expire", c)
	case h.done != nil && h.done.unsent():
		o.w.violate(delivers, "%v overwrites an outbox", c)
	}
	h.doubted = h.doubted || r.Doubt
	h.recorded = h.recorded || r.Status == dedup.StatusCompleted
	h.lapsed, h.leaseEnd = h.outlived(), r.LeaseEnd
	switch {
	case old.Status != dedup.StatusInProgress:
	case old.Owner == r.Owner:
		if r.Status == dedup.StatusInProgress {
			o.w.count("event: lease renewed")
		}
	case c.worker.now().Before(old.LeaseEnd):
		o.w.violate(exclusive, "%v takes over a lease with %v left", c, old.LeaseEnd.Sub(c.worker.now()))
	default:
		o.w.count("event: lease taken over")
	}
}

// effect sees a message take effect.
func (o *oracle) effect(d delivered) {
	w, m := o.w, o.w.queue.byID[d.ID]
	w.tracef("EFFECT of %v", m)
	switch done := m.history.done; {
	case done == nil:
		m.history.done = m.payload
	case w.mode.transactional, w.hold, w.mode.leased && done != m.payload:
		w.violate(once, "%v takes effect after %v did", m, done.body)
	case w.mode.leased:
		w.count("event: leased effect repeated in doubt")
	}
	if w.mode.steps {
		o.steps[stepID(email, m.Key)].done = m.payload
	}
	m.effected = true
	if !w.fifo {
		return
	}
	for _, earlier := range w.queue.sent[:slices.Index(w.queue.sent, m)] {
		if earlier.group == m.group && !earlier.settled() {
			w.violate(ordered, "%v takes effect before %v", m, earlier)
		}
	}
}

// failed sees a handler fail of its own accord, on this message alone.
func (o *oracle) failed(m delivered, err error) {
	if errors.Is(err, dedup.ErrIgnore) {
		return
	}
	p := o.payloads[m.Body]
	p.failures++
	p.history.failures++
	tries := p.failures
	if !o.w.mode.leased && !o.w.mode.transactional {
		tries = m.Receives // all that repeatable mode has to go by
	}
	p.condemned = p.condemned || errors.Is(err, errInvalid) || tries >= o.w.maxAttempts
}

func (m *message) settled() bool { return m.effected || m.dead || m.nature == unwanted }

func (o *oracle) acknowledged(m *message) {
	if !m.settled() {
		o.w.violate(acknowledged, "%v is lost", m)
	}
	if m.unsent() && !m.dead {
		o.w.violate(delivers, "%v is acknowledged", m)
	}
}

// deadLettered sees the engine give up on a message, and wants a cause.
func (o *oracle) deadLettered(m *message) {
	w, h := o.w, m.history
	doubt := h.doubt()
	switch {
	case m.malformed(), m.condemned:
	case (w.mode.leased || w.mode.transactional) && h.done != nil && h.done != m.payload: // a conflict
	case w.mode.leased && h.versions > 1 && doubt: // a conflict with what may have happened
	case w.hold && !w.mode.steps && doubt:
	case w.mode.steps && o.stopped(m.payload):
	case h.versions > 1 && m.failures > 0 && min(h.failures, m.payload.receives) >= w.maxAttempts:
		// Payloads that share a key share its one count, as far as their own deliveries go.
	default:
		w.violate(spared, "%v is dead-lettered after %d failures", m, m.failures)
	}
}
