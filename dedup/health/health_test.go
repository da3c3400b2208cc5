package health_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsonce/sqsonce/dedup/health"
)

func expect(t *testing.T, h http.Handler, code int, text string) {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != code || !strings.Contains(w.Body.String(), text) {
		t.Errorf("got %d %s, want %d and %s", w.Code, w.Body, code, text)
	}
}

func TestReadinessFollowsTheConnection(t *testing.T) {
	var m health.Monitor
	expect(t, m.Ready(), 503, `"connected":false`)
	m.SetConnected(true)
	expect(t, m.Ready(), 200, `"connected":true`)
	m.SetConnected(false)
	m.NoteError(errors.New("the queue is gone"))
	expect(t, m.Ready(), 503, `"last_error":"the queue is gone"`)
	expect(t, m.Live(time.Minute), 200, `"in_flight":0`)
}

func TestLivenessFollowsTheOldestMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m health.Monitor
		oldestDone := m.Start()
		time.Sleep(50 * time.Second)
		m.Start()
		expect(t, m.Live(time.Minute), 200, `"in_flight":2`)
		time.Sleep(20 * time.Second)
		expect(t, m.Live(time.Minute), 503, `"in_flight":2`)
		oldestDone()
		expect(t, m.Live(time.Minute), 200, `"in_flight":1`)
	})
}
