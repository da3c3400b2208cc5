package local

import (
	"strconv"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

func TestABreakpointOutlastsTheUsualLimits(t *testing.T) {
	t.Parallel()
	r, err := Create(t.Context(), Config{Name: "bare", Command: []string{bare}, Endpoint: endpoint, Workers: 1, Debug: &Debug{}})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	attributes, err := sqsapi.QueueAttributes(t.Context(), r.sqs, r.QueueURL)
	if err != nil {
		t.Fatal(err)
	}
	seconds, _ := strconv.Atoi(attributes["VisibilityTimeout"])
	timeout := r.cfg.Debug.apply(worker.Config{Timeout: r.cfg.Timeout}).Timeout
	if timeout < time.Hour || time.Duration(seconds)*time.Second <= timeout {
		t.Errorf("the timeout is %s, and the visibility timeout %d s", timeout, seconds)
	}
}
