package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqsonce/sqsonce/bench/standin"
	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
	"github.com/sqsonce/sqsonce/internal/dev/provider"
)

const (
	initialStock = 1_000_000_000
	recordTable  = "records"
	dataTable    = "data"
)

// A rig holds the tables and provider that one contender uses for one workload.
type rig struct {
	workload
	tables   *standin.Server
	provider provider.Provider
	servers  []*httptest.Server
	process  worker.Config
}

func newRig(certificate tls.Certificate, w workload, c contender) *rig {
	r := &rig{workload: w, tables: standin.New(func(until time.Time) error { return sleep(time.Until(until)) })}
	r.servers = []*httptest.Server{serveTLS(r.tables, certificate), httptest.NewServer(&r.provider)}
	r.process = worker.Config{
		Command: c.commands[w.function],
		Timeout: 30 * time.Second,
		Env: []string{
			"DEDUP_TABLE=" + recordTable, "DATA_TABLE=" + dataTable, "PAYMENT_URL=" + r.servers[1].URL,
			"AWS_ENDPOINT_URL=" + r.servers[0].URL, "AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1",
			"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
			"AWS_LAMBDA_FUNCTION_NAME=" + w.function, "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=1769", "LAMBDA_TASK_ROOT=.",
		},
	}
	r.process.Env = append(r.process.Env, c.env...)
	for i := 0; w.function == "inventory" && i < w.items; i++ {
		r.tables.Put(dataTable, standin.Item{"id": {S: fmt.Sprint("stock#s-", i)}, "available": {N: strconv.Itoa(initialStock)}})
	}
	return r
}

// invoke fails unless the function acknowledges the whole batch.
func invoke(ctx context.Context, w *worker.Worker, event []byte) error {
	reply, err := w.Invoke(ctx, event)
	if err != nil {
		return err
	}
	var response events.SQSEventResponse
	if err := json.Unmarshal(reply, &response); err != nil || len(response.BatchItemFailures) > 0 {
		return fmt.Errorf("the response was %.200s", reply)
	}
	return nil
}

// preprocess runs some messages in another process first, so that they are duplicates
// when they are timed.
func (r *rig) preprocess(ctx context.Context, rounds int) error {
	if r.duplicates == 0 {
		return nil
	}
	w, err := worker.Start(ctx, r.process)
	if err != nil {
		return err
	}
	defer w.Close()
	for round := range rounds {
		if err := invoke(ctx, w, r.event(round, r.batch*r.duplicates/100)); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) close() {
	for _, s := range r.servers {
		s.Close()
	}
}
