package chaos

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
)

// A Proxy stands between one worker and the emulator. As it sees that worker's requests alone,
// it can kill the worker at a chosen one. Outside a batch it only forwards, so that start-up succeeds.
type Proxy struct {
	in              *Injector
	server          *httptest.Server
	transport       *http.Transport
	forward, faulty http.Handler

	mu    sync.Mutex
	batch *batch // nil between batches
}

type batch struct {
	kill     func() bool
	doom     Fault // "" if the worker is spared
	fatal    int   // the request at which it dies
	requests int
	killed   bool
}

// Proxy starts a proxy to target on loopback. The caller must Close it.
func (in *Injector) Proxy(target *url.URL) *Proxy {
	p := &Proxy{in: in, transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	p.forward = &httputil.ReverseProxy{
		Transport: p.transport,
		ErrorLog:  log.New(io.Discard, "", 0), // killed workers abandon requests
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
	}
	p.faulty = in.Wrap(p.forward)
	p.server = httptest.NewServer(http.HandlerFunc(p.serve))
	return p
}

// URL is the endpoint to give the worker.
func (p *Proxy) URL() string { return p.server.URL }

// Close stops the proxy.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
	p.transport.CloseIdleConnections()
}

// Begin is called before the worker gets a batch. kill ends the worker, and reports whether it was in that batch.
func (p *Proxy) Begin(kill func() bool) {
	b := &batch{kill: kill}
	b.doom, b.fatal = p.in.doom()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batch = b
}

// End is called after the batch, and is told whether the worker answered. It returns
// true if a kill was planned for the batch but has not happened yet. The caller must
// then kill the worker, and discard the answer.
func (p *Proxy) End(answered bool) (kill bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.batch
	p.batch = nil

	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	if answered {
		p.in.requests = b.requests
	}
	switch {
	case answered && b.doom != "":
		p.in.counts[KilledAtAnswer]++
		return true
	case b.killed:
		p.in.counts[b.doom]++
	}
	return false
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	b, fatal := p.admit()
	switch {
	case b == nil:
		p.forward.ServeHTTP(w, r)
	case !fatal:
		p.faulty.ServeHTTP(w, r)
	default:
		if b.doom == KilledAtReply {
			p.forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		p.kill(b)
		hangUp()
	}
}

func (p *Proxy) admit() (b *batch, fatal bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b = p.batch
	if b == nil {
		return nil, false
	}
	b.requests++
	return b, b.requests == b.fatal
}

func (p *Proxy) kill(b *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.killed = p.batch == b && b.kill()
}
