package sqsqueue_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

const (
	inIreland = "https://sqs.eu-west-1.amazonaws.com/111122223333/orders"
	inSydney  = "https://sqs.ap-southeast-2.amazonaws.com/111122223333/orders"
)

// A worldwide stands for SQS in every Region, and notes the one that each call was signed for.
type worldwide struct {
	aws     aws.Config // in us-east-1
	settled func()     // is called once a message has been deleted, and another put off

	mu      sync.Mutex
	regions map[string]string // by action
}

func newWorldwide(t *testing.T) *worldwide {
	w := &worldwide{regions: map[string]string{}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.aws = aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	return w
}

func (w *worldwide) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	action := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS.")
	region := strings.Split(r.Header.Get("Authorization"), "/")[2]
	var in struct{ Entries []map[string]any }
	_ = json.NewDecoder(r.Body).Decode(&in) // most calls have no entries
	reply := map[string]any{"Successful": in.Entries, "Attributes": map[string]string{"QueueArn": "arn:aws:sqs:eu-west-1:111122223333:orders"}}

	w.mu.Lock()
	defer w.mu.Unlock()
	if action == "ReceiveMessage" && w.regions[action] == "" {
		reply["Messages"] = []map[string]string{
			{"MessageId": "1", "ReceiptHandle": "1", "Body": `"reject"`}, {"MessageId": "2", "ReceiptHandle": "2", "Body": `"fail"`},
		}
	}
	if !strings.Contains(w.regions[action], region) {
		w.regions[action] += region
	}
	if w.regions["DeleteMessageBatch"] != "" && w.regions["ChangeMessageVisibilityBatch"] != "" {
		w.settled()
	}
	_ = json.NewEncoder(out).Encode(reply) // the poller may have hung up
}

func (w *worldwide) want(t *testing.T, regions map[string]string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !maps.Equal(w.regions, regions) {
		t.Errorf("the calls went to %v, want %v", w.regions, regions)
	}
}

func neverSucceeds(t *testing.T) *dedup.Consumer {
	consumer, err := dedup.New(dedup.Config{Name: "orders", Key: dedup.MessageID(), Logger: slog.New(slog.DiscardHandler)},
		dedup.Repeatable(func(_ context.Context, m dedup.Message[string]) error {
			if m.Body == "reject" {
				return dedup.Permanent(errors.New("no"))
			}
			return errors.New("not now")
		}))
	if err != nil {
		t.Fatal(err)
	}
	return consumer
}

func TestAProducerSendsToTheQueuesRegion(t *testing.T) {
	for host, region := range map[string]string{
		"sqs.eu-west-1.amazonaws.com":                        "eu-west-1",
		"SQS.EU-WEST-1.amazonaws.com.:443":                   "eu-west-1",
		"sqs.eu-west-1.api.aws":                              "eu-west-1",
		"eu-west-1.queue.amazonaws.com":                      "eu-west-1",
		"queue.amazonaws.com":                                "us-east-1",
		"sqs-fips.us-west-2.amazonaws.com":                   "us-west-2",
		"sqs.us-gov-west-1.amazonaws.com":                    "us-gov-west-1",
		"vpce-0a1b-c2d3.sqs.eu-west-1.vpce.amazonaws.com":    "eu-west-1",
		"vpce-0-eu-west-1a.sqs.eu-west-1.vpce.amazonaws.com": "eu-west-1",
		"sqs.cn-north-1.amazonaws.com.cn":                    "cn-north-1",
		"cn-northwest-1.queue.amazonaws.com.cn":              "cn-northwest-1",
		"sqs.cn-north-1.api.amazonwebservices.com.cn":        "cn-north-1",
		"sqs.eusc-de-east-1.amazonaws.eu":                    "eusc-de-east-1",
		"localhost:4566":                                     "ca-central-1",
		"sqs.eu-west-1.localhost.localstack.cloud:4566":      "ca-central-1",
		"eu-west-1.queue.localhost.localstack.cloud:4566":    "ca-central-1",
	} {
		t.Run(host, func(t *testing.T) {
			w := newWorldwide(t)
			w.aws.Region = "ca-central-1"
			for _, p := range []*sqsqueue.Producer{sqsqueue.NewProducer(w.aws), sqsqueue.NewProducerFromClient(sqs.NewFromConfig(w.aws))} {
				if err := p.Send(t.Context(), dedup.Outgoing{Queue: "https://" + host + "/111122223333/orders", Body: "{}"}); err != nil {
					t.Fatal(err)
				}
			}
			w.want(t, map[string]string{"SendMessageBatch": region})
		})
	}
}

func TestPollAndItsDeadLettersGoToTheirQueuesRegions(t *testing.T) {
	w := newWorldwide(t)
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	w.settled = stop
	cfg := sqsqueue.Config{AWS: w.aws, DeadLetterURL: inSydney, Metrics: io.Discard}
	if err := sqsqueue.Poll(ctx, neverSucceeds(t), sqsqueue.PollConfig{Config: cfg, QueueURL: inIreland}); err != nil {
		t.Fatal(err)
	}
	w.want(t, map[string]string{
		"GetQueueAttributes": "eu-west-1", "ReceiveMessage": "eu-west-1", "DeleteMessageBatch": "eu-west-1",
		"ChangeMessageVisibilityBatch": "eu-west-1", "SendMessage": "ap-southeast-2",
	})
}
