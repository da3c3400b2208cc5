package metrics

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

func fields(t *testing.T, b Batch) (root map[string]any) {
	t.Helper()
	err := json.Unmarshal(b.Line(time.Unix(0, 0)), &root)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestWhatEachResultCountsUnder(t *testing.T) {
	outage := fmt.Errorf("wrapped: %w", dedup.ErrOutage)
	for _, c := range []struct {
		want        string
		result      dedup.Result
		deadLetters bool
	}{
		{"Retried", dedup.Result{Outcome: dedup.Busy}, true},
		{"Retried Deferred", dedup.Result{Outcome: dedup.Deferred}, true},
		{"Retried Deferred BreakerOpen", dedup.Result{Outcome: dedup.Deferred, Err: outage}, true},
		{"Retried Unavailable", dedup.Result{Outcome: dedup.Unavailable}, true},
		{"Retried OutboxUnsent", dedup.Result{Outcome: dedup.Unavailable, Err: dedup.ErrOutboxUnsent}, true},
		{"Rejected DeadLettered BreakerOpen", dedup.Result{Outcome: dedup.Rejected, Reason: dedup.ReasonExpired, Err: outage, DeadLettered: true}, true},
		{"Rejected DeadLetterFailed", dedup.Result{Outcome: dedup.Rejected}, true},
		{"Rejected", dedup.Result{Outcome: dedup.Rejected}, false},
	} {
		root := fields(t, Batch{Results: []dedup.Result{c.result}, DeadLetters: c.deadLetters})
		var got []string
		for _, m := range metrics {
			if root[m.name] != 0.0 {
				got = append(got, m.name)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v counts under %v, want %s", c.result, got, c.want)
		}
	}
}

func TestTheLinePassesLambdasFilter(t *testing.T) {
	t.Setenv("AWS_LAMBDA_LOG_FORMAT", "JSON")
	for _, level := range []string{"WARN", "ERROR", "FATAL"} {
		t.Setenv("AWS_LAMBDA_LOG_LEVEL", level)
		root := fields(t, Batch{})
		if root["level"] != level || root["timestamp"] != "1970-01-01T00:00:00Z" {
			t.Errorf("at %s, Lambda would drop %v", level, root)
		}
	}
}
