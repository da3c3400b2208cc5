package provider

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProvider(t *testing.T) {
	p := &Provider{Decline: func(order string) bool { return order == "bad" }, Refuse: func(order string) bool { return order == "odd" }}
	p.Outage(1)
	for i, step := range []struct {
		key, body string
		status    int
		result    Result
	}{
		{"k", `{"order_id":"7","amount_cents":5}`, 503, Unavailable},
		{"k", `{"order_id":"7","amount_cents":5}`, 201, Charged},
		{"k", `{"order_id":7,"amount_cents":5}`, 200, Replayed},
		{"k", `{"order_id":"7","amount_cents":6}`, 422, Mismatched},
		{"other", `{"order_id":"7","amount_cents":5}`, 201, Charged}, // only the key protects
		{"d", `{"order_id":"bad","amount_cents":5}`, 402, Declined},
		{"", `{"order_id":"8","amount_cents":5}`, 400, Invalid},
		{"r", `{"order_id":"odd","amount_cents":5}`, 400, Invalid},
		{"x", `{`, 400, Invalid},
	} {
		req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(step.body))
		req.Header.Set("Idempotency-Key", step.key)
		reply := httptest.NewRecorder()
		p.ServeHTTP(reply, req)
		if got := p.Attempts()[i]; reply.Code != step.status || got.Result != step.result || got.Key != step.key {
			t.Errorf("step %d: got %d %+v, want %d %s", i, reply.Code, got, step.status, step.result)
		}
	}
}
