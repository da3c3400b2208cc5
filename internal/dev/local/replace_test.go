package local

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
)

func TestReplaceLetsABatchFinish(t *testing.T) {
	t.Parallel()
	h := start(t, Config{Workers: 1, Timeout: debugTimeout / 2})
	replaced := make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if turn := &h.slots[0].turn; turn.TryLock() {
			turn.Unlock()
			t.Error("the worker could be replaced in the middle of a batch")
		}
		go func() { replaced <- h.Replace(t.Context(), []string{bare}) }()
	}))
	defer server.Close()
	if err := h.Send(t.Context(), []msgfile.Message{{Body: `{"do":"call","url":"` + server.URL + `"}`}}); err != nil {
		t.Fatal(err)
	}
	if err := <-replaced; err != nil {
		t.Fatal(err)
	}
	if s := h.run(msgfile.Message{Body: "{}"}); s.Acknowledged != 2 || s.Returned != 0 {
		t.Errorf("got %+v", s)
	}
}
