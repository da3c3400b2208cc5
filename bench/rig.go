package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/internal/dev/emulator"
	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
	"github.com/sqsonce/sqsonce/internal/dev/provider"
	"github.com/sqsonce/sqsonce/internal/dev/tables"
)

const initialStock = 1_000_000_000

// A rig holds the tables, proxy and provider that one contender uses for one workload.
type rig struct {
	workload
	db            *dynamodb.Client
	records, data string
	proxy         *proxy
	provider      provider.Provider
	servers       []*httptest.Server
	process       worker.Config
}

func newRig(ctx context.Context, backend string, w workload, c contender) (*rig, error) {
	r := &rig{workload: w, db: dynamodb.NewFromConfig(emulator.Config(backend)), records: rand.Text(), data: rand.Text(), proxy: newProxy(backend)}
	r.servers = []*httptest.Server{httptest.NewServer(r.proxy), httptest.NewServer(&r.provider)}
	r.process = worker.Config{
		Command: c.commands[w.function],
		Timeout: 30 * time.Second,
		Env: []string{
			"DEDUP_TABLE=" + r.records, "DATA_TABLE=" + r.data, "PAYMENT_URL=" + r.servers[1].URL,
			"AWS_ENDPOINT_URL=" + r.servers[0].URL, "AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1",
			"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
			"AWS_LAMBDA_FUNCTION_NAME=" + w.function, "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=1769", "LAMBDA_TASK_ROOT=.",
		},
	}
	for _, name := range []string{r.records, r.data} {
		if _, err := tables.Create(ctx, r.db, name, tables.Keys{Partition: "id"}); err != nil {
			return nil, err
		}
	}
	for i := 0; w.function == "inventory" && i < w.items; i++ {
		if _, err := r.db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &r.data, Item: map[string]types.AttributeValue{
			"id":        &types.AttributeValueMemberS{Value: fmt.Sprint("stock#s-", i)},
			"available": &types.AttributeValueMemberN{Value: strconv.Itoa(initialStock)},
		}}); err != nil {
			return nil, err
		}
	}
	return r, nil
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

func (r *rig) close(ctx context.Context) {
	for _, s := range r.servers {
		s.Close()
	}
	r.proxy.client.CloseIdleConnections()
	for _, table := range []*string{&r.records, &r.data} {
		_, _ = r.db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: table}) // only to keep the emulator small
	}
}
