// Package provider is a payment provider for demos and tests. Like a real one, it charges once for
// each Idempotency-Key; unlike a real one, it shows every attempt, and fails when told to.
package provider

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

// Result is what became of an attempt.
type Result string

// The results, with the status that each is answered with.
const (
	Charged     Result = "charged"     // 201: money moved
	Replayed    Result = "replayed"    // 200: the key was charged before
	Declined    Result = "declined"    // 402
	Unavailable Result = "unavailable" // 503: an outage
	Mismatched  Result = "mismatched"  // 422: the key was used for another payment
	Invalid     Result = "invalid"     // 400: no key, no order or no positive amount, or Refuse says so
)

func (r Result) status() int {
	switch r {
	case Charged:
		return http.StatusCreated
	case Replayed:
		return http.StatusOK
	case Declined:
		return http.StatusPaymentRequired
	case Unavailable:
		return http.StatusServiceUnavailable
	case Mismatched:
		return http.StatusUnprocessableEntity
	default:
		return http.StatusBadRequest
	}
}

// An Attempt is one request to charge.
type Attempt struct {
	Order       string
	Key         string
	AmountCents int64
	Result      Result
}

// A Provider is an http.Handler that takes {"order_id":…,"amount_cents":…} by POST.
// Its zero value is ready to use. Set its fields before it serves.
type Provider struct {
	// Decline, if set, says which orders to decline.
	Decline func(order string) bool
	// Refuse, if set, says which orders to answer as invalid.
	Refuse func(order string) bool
	// Down, if set, says whether to answer 503 to a request that arrives now.
	Down func() bool
	// Observe, if set, is called once an attempt has had its effect and before it is answered:
	// the worst moment for the caller to die.
	Observe func(Attempt)

	mu       sync.Mutex
	charges  map[string]Attempt // by key
	attempts []Attempt
	outage   int
}

// Outage makes the next n requests fail with 503. It is counted in requests, not
// seconds, so that it has the same size on a slow machine.
func (p *Provider) Outage(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outage = n
}

// Attempts returns every attempt so far, in order.
func (p *Provider) Attempts() []Attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.attempts)
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.Error(w, "POST a payment", http.StatusMethodNotAllowed)
		return
	}
	var payment struct {
		Order       orderID `json:"order_id"`
		AmountCents int64   `json:"amount_cents"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&payment)
	a := Attempt{Order: string(payment.Order), Key: r.Header.Get("Idempotency-Key"), AmountCents: payment.AmountCents}
	a = p.record(a, err == nil && a.Key != "" && a.Order != "" && a.AmountCents > 0)
	if p.Observe != nil {
		p.Observe(a)
	}
	http.Error(w, string(a.Result), a.Result.status())
}

func (p *Provider) record(a Attempt, valid bool) Attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, seen := p.charges[a.Key]
	switch {
	case p.outage > 0:
		p.outage--
		a.Result = Unavailable
	case p.Down != nil && p.Down():
		a.Result = Unavailable
	case !valid, p.Refuse != nil && p.Refuse(a.Order):
		a.Result = Invalid
	case seen && first.Order == a.Order && first.AmountCents == a.AmountCents:
		a.Result = Replayed
	case seen:
		a.Result = Mismatched
	case p.Decline != nil && p.Decline(a.Order):
		a.Result = Declined
	default:
		a.Result = Charged
		if p.charges == nil {
			p.charges = map[string]Attempt{}
		}
		p.charges[a.Key] = a
	}
	p.attempts = append(p.attempts, a)
	return a
}

// An orderID is a JSON string or number.
type orderID string

func (id *orderID) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(id))
	}
	return json.Unmarshal(data, (*json.Number)(id))
}
