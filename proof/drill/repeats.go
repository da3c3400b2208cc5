package main

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/sqsonce/sqsonce/internal/dev/chaos"
	"github.com/sqsonce/sqsonce/internal/dev/local"
	"github.com/sqsonce/sqsonce/proof/internal/scenario"
)

// repeats bounds how often the provider is called for one order. The provider charges once
// for each key, so the money alone would not show an engine that repeats its handler freely.
//
// A call whose request or reply was dropped may be repeated, and is not counted. Once a call
// has been answered, another needs a broken lease: one that was released, or that ran out.
type repeats struct {
	mu      sync.Mutex
	answers map[string]int               // by order
	leases  map[string]map[string]*lease // by order and owner
}

// A lease is what the table accepted from one attempt.
type lease struct {
	start, end          time.Time
	released, completed bool
}

func newRepeats() *repeats {
	return &repeats{answers: map[string]int{}, leases: map[string]map[string]*lease{}}
}

// watchProvider counts the calls that get an answer. A drop panics past the count.
func (r *repeats) watchProvider(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var payment struct {
			Order string `json:"order_id"`
		}
		peek(req, &payment)
		next.ServeHTTP(w, req)
		r.mu.Lock()
		defer r.mu.Unlock()
		if payment.Order != "" {
			r.answers[payment.Order]++
		}
	})
}

// A record is the part of a DynamoDB item that describes a lease.
type record struct {
	ID, Status, Owner struct{ S string }
	LeaseEnd          struct {
		N int64 `json:",string"`
	} `json:"in_progress_expiration"`
}

// watchStore notes the records that the table accepts.
func (r *repeats) watchStore(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var put struct{ Item record }
		peek(req, &put)
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, req)
		if reply.Code == http.StatusOK {
			r.note(put.Item, time.Now())
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w) // the worker may be dead
	})
}

// peek decodes as much of a request's body as fits v, and leaves the body to be read again.
func peek(req *http.Request, v any) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // the worker died while it was sending
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	_ = json.Unmarshal(body, v)
}

func (r *repeats) note(item record, now time.Time) {
	order, ok := strings.CutPrefix(item.ID.S, "payments#")
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leases[order] == nil {
		r.leases[order] = map[string]*lease{}
	}
	l := r.leases[order][item.Owner.S]
	if l == nil {
		l = &lease{start: now}
		r.leases[order][item.Owner.S] = l
	}
	switch item.Status.S {
	case "INPROGRESS":
		l.end = time.UnixMilli(item.LeaseEnd.N)
	case "RELEASED":
		l.released = true
	case "COMPLETED":
		l.completed = true
	}
}

// brokenLeases counts the leases that were released, or that ran out before the last began.
func brokenLeases(leases map[string]*lease) (n int) {
	var lastStart time.Time
	for _, l := range leases {
		if l.start.After(lastStart) {
			lastStart = l.start
		}
	}
	for _, l := range leases {
		if !l.completed && (l.released || !l.end.After(lastStart)) {
			n++
		}
	}
	return n
}

// rows checks each order against its own leases. The engine writes those, so their use is
// checked in turn against the kills, each of which breaks the leases of at most one batch.
func (r *repeats) rows(got scenario.Result) []scenario.Row {
	r.mu.Lock()
	defer r.mu.Unlock()
	var repeated, unexplained int
	for order, answers := range r.answers {
		repeated += answers - 1
		unexplained += max(0, answers-1-brokenLeases(r.leases[order]))
	}
	kills := got.Faults[chaos.KilledAtRequest] + got.Faults[chaos.KilledAtReply] + got.Faults[chaos.KilledAtAnswer]
	return []scenario.Row{
		scenario.Equal("calls repeated with no broken lease", 0, unexplained),
		scenario.AtMost("calls repeated after an answer", kills*local.DefaultBatchSize, repeated),
	}
}
