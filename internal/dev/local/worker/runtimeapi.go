package worker

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

type invocation struct {
	id       string
	event    []byte
	deadline time.Time
	result   chan result
}

type result struct {
	body []byte
	err  error
}

// runtimeAPI is Lambda's side of the Runtime API, for one process.
type runtimeAPI struct {
	arn       string
	next      chan *invocation // unbuffered: a send succeeds only while the function is asking
	ready     chan struct{}    // closed when the function first asks
	markReady func()
	initError chan string
	open      sync.Map // request id → *invocation, until it is answered
}

func newRuntimeAPI(arn string) *runtimeAPI {
	a := &runtimeAPI{arn: arn, next: make(chan *invocation), ready: make(chan struct{}), initError: make(chan string, 1)}
	a.markReady = sync.OnceFunc(func() { close(a.ready) })
	return a
}

func (a *runtimeAPI) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", a.serveNext)
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/response", a.answer(func(body []byte) result {
		if len(body) > MaxPayload {
			return result{err: fmt.Errorf("%w: the response is over %d bytes", ErrFunction, MaxPayload)}
		}
		return result{body: body}
	}))
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/error", a.answer(func(body []byte) result {
		return result{err: fmt.Errorf("%w: %s", ErrFunction, errorMessage(body))}
	}))
	mux.HandleFunc("POST /2018-06-01/runtime/init/error", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.LimitReader(r.Body, MaxPayload)) // part of the cause is better than none
		select {
		case a.initError <- errorMessage(body):
		default:
		}
		w.WriteHeader(http.StatusAccepted)
	})
	// lambda.WithEnableSIGTERM registers an extension that subscribes to no events, and then waits for one.
	mux.HandleFunc("POST /2020-01-01/extension/register", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Lambda-Extension-Identifier", "local")
		fmt.Fprint(w, "{}")
	})
	mux.HandleFunc("GET /2020-01-01/extension/event/next", func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	})
	return mux
}

func (a *runtimeAPI) serveNext(w http.ResponseWriter, r *http.Request) {
	a.markReady()
	// A function that a debugger has restarted will never answer what it took before.
	for id := range a.open.Range {
		if inv, ok := a.open.LoadAndDelete(id); ok {
			inv.(*invocation).result <- result{err: fmt.Errorf("%w: it asked for another event without answering", ErrCrashed)}
		}
	}
	select {
	case <-r.Context().Done():
	case inv := <-a.next:
		a.open.Store(inv.id, inv)
		h := w.Header()
		h.Set("Content-Type", "application/json")
		h.Set("Content-Length", strconv.Itoa(len(inv.event)))
		h.Set("Lambda-Runtime-Aws-Request-Id", inv.id)
		h.Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(inv.deadline.UnixMilli(), 10))
		h.Set("Lambda-Runtime-Invoked-Function-Arn", a.arn)
		_, _ = w.Write(inv.event) // a failure surfaces as the invocation's crash or timeout
	}
}

func (a *runtimeAPI) answer(interpret func(body []byte) result) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(io.LimitReader(r.Body, MaxPayload+1))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		inv, ok := a.open.LoadAndDelete(r.PathValue("id"))
		if !ok {
			http.Error(w, `{"errorType":"InvalidRequestID"}`, http.StatusBadRequest)
			return
		}
		inv.(*invocation).result <- interpret(body)
		w.WriteHeader(http.StatusAccepted)
	}
}

func errorMessage(body []byte) string {
	var report struct{ ErrorMessage string }
	if json.Unmarshal(body, &report) != nil || report.ErrorMessage == "" {
		return string(body)
	}
	return report.ErrorMessage
}
