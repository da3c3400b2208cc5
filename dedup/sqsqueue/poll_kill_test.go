//go:build unix

package sqsqueue_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

// pollAsWorker counts messages in DynamoDB. OnResult runs after the effect and
// before the acknowledgement: there the first worker kills itself, and the next
// gets a SIGTERM.
func pollAsWorker(endpoint, queue, table string) {
	cfg := awstest.ConfigAt(endpoint)
	consumer, err := dedup.New(dedup.Config{Name: "n", Key: dedup.Field("id"), OnResult: func(_ context.Context, r dedup.Result) {
		fmt.Println(r.Outcome)
		if r.Outcome == dedup.Processed {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	}}, dedup.Transactional(dynamostore.New(cfg, table), func(_ context.Context, tx *dynamostore.Tx, _ dedup.Message[any]) error {
		tx.Update(types.Update{
			TableName: &table, Key: map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: "count"}},
			UpdateExpression: aws.String("ADD n :one"), ExpressionAttributeValues: map[string]types.AttributeValue{":one": &types.AttributeValueMemberN{Value: "1"}},
		})
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err = sqsqueue.Poll(ctx, consumer, sqsqueue.PollConfig{
		Config: sqsqueue.Config{AWS: cfg, Metrics: io.Discard}, QueueURL: queue, Visibility: 2 * time.Second, Wait: time.Second, MaxInFlight: 1,
	})
	if stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func TestAPollerKilledBeforeItAcknowledgesLeavesOneEffect(t *testing.T) {
	if queue := os.Getenv("WORKER_QUEUE"); queue != "" {
		pollAsWorker(os.Getenv("WORKER_ENDPOINT"), queue, os.Getenv("WORKER_TABLE"))
	}
	cfg := awstest.Config(t)
	queue, table := awstest.Queue(t, cfg, false), awstest.Table(t, cfg)
	if err := sqsqueue.NewProducer(cfg).Send(t.Context(), dedup.Outgoing{Queue: queue, Body: `{"id":1}`}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, want := range []string{"processed\nsignal: killed", "duplicate\n<nil>"} {
		worker := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		worker.Env = []string{"WORKER_ENDPOINT=" + *cfg.BaseEndpoint, "WORKER_QUEUE=" + queue, "WORKER_TABLE=" + table, "AWS_EC2_METADATA_DISABLED=true"}
		out, err := worker.Output()
		if got := fmt.Sprint(string(out), err); got != want {
			t.Fatalf("the worker ended with %q, want %q", got, want)
		}
	}
	if n := awstest.Number(t, cfg, table, "count", "n"); n != "1" {
		t.Errorf("the effect happened %q times", n)
	}
	out, err := sqs.NewFromConfig(cfg).GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &queue, AttributeNames: []sqstypes.QueueAttributeName{"All"}})
	if err != nil || out.Attributes["ApproximateNumberOfMessages"]+out.Attributes["ApproximateNumberOfMessagesNotVisible"] != "00" {
		t.Errorf("the queue is not empty: %v, %v", out, err)
	}
}
