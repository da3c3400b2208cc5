//go:build releases

package releases

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// The answers by which a provider decides how a handler ends.
const (
	accept  = http.StatusOK
	refuse  = http.StatusConflict            // a failure that had no effect
	decline = http.StatusPaymentRequired     // a permanent one
	unclear = http.StatusInternalServerError // one that leaves doubt
)

// A provider stands for whatever a leased handler calls. Unlike a real one, it drops no repeats.
type provider struct {
	t   *testing.T
	url string

	mu       sync.Mutex
	keys     []string
	answers  []int  // for the next calls; later ones are accepted
	nextCall func() // runs during the next call
}

func newProvider(t *testing.T) *provider {
	p := &provider{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, during := p.noteCall(r.Header.Get("Idempotency-Key"))
		if during != nil {
			during()
		}
		w.WriteHeader(answer)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) noteCall(key string) (answer int, during func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keys = append(p.keys, key)
	answer = accept
	if len(p.answers) > 0 {
		answer = p.answers[0]
		p.answers = p.answers[1:]
	}
	during = p.nextCall
	p.nextCall = nil
	return answer, during
}

func (p *provider) willAnswer(answers ...int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answers = answers
}

func (p *provider) duringNextCall(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.nextCall = f
}

// calls returns the idempotency key of each call, and fails unless there were that many.
func (p *provider) calls(want int) []string {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.keys) != want {
		p.t.Fatalf("the provider had the calls %q, want %d", p.keys, want)
	}
	return slices.Clone(p.keys)
}
