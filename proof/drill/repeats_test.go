package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/internal/dev/chaos"
	"github.com/sqsonce/sqsonce/proof/internal/scenario"
)

func TestRepeatsNeedAFault(t *testing.T) {
	for name, tc := range map[string]struct {
		events string
		kills  int
		ok     bool
	}{
		"one call":                  {"a:claim call a:complete", 0, true},
		"after a dropped reply":     {"a:claim drop call a:complete", 0, true},
		"after a lease ran out":     {"a:lapse call b:claim call b:complete", 1, true},
		"after a release":           {"a:claim call a:release b:claim call b:complete", 1, true},
		"a completed key":           {"a:claim call a:complete call", 1, false},
		"a completed key reclaimed": {"a:lapse call a:complete b:claim call b:complete", 1, false},
		"a busy key":                {"a:claim call call a:complete", 1, false},
		"a stolen lease":            {"a:claim call b:claim call b:complete", 1, false},
		"twice for one lease":       {"a:lapse call b:claim call call b:complete", 1, false},
		"a refused write":           {"a:claim call b:refused call a:complete", 1, false},
		"a release with no fault":   {"a:claim call a:release b:claim call b:complete", 0, false},
	} {
		r := newRepeats()
		for event := range strings.FieldsSeq(tc.events) {
			play(r, event)
		}
		var got scenario.Result
		got.Faults = map[chaos.Fault]int{chaos.KilledAtReply: tc.kills}
		rows := r.rows(got)
		if err := scenario.Report(io.Discard, scenario.Section{Rows: rows}); (err == nil) != tc.ok {
			t.Errorf("%s: Report = %v for %v", name, err, rows)
		}
	}
}

// play sends a call to the provider, or an owner's write to the table.
func play(r *repeats, event string) {
	owner, write, isWrite := strings.Cut(event, ":")
	server := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if event == "drop" {
			panic(http.ErrAbortHandler)
		}
		if write == "refused" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	watcher := r.watchProvider(server)
	body := `{"order_id":"o"}`
	if isWrite {
		status := map[string]string{"claim": "INPROGRESS", "lapse": "INPROGRESS", "complete": "COMPLETED", "release": "RELEASED", "refused": "RELEASED"}[write]
		end := time.Now().Add(time.Hour)
		if write == "lapse" {
			end = time.Now().Add(-time.Hour)
		}
		watcher = r.watchStore(server)
		body = fmt.Sprintf(`{"Item":{"id":{"S":"payments#o"},"status":{"S":%q},"owner":{"S":%q},"in_progress_expiration":{"N":"%d"}}}`, status, owner, end.UnixMilli())
	}
	if event == "drop" {
		defer func() { _ = recover() }()
	}
	watcher.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
}
