//go:build releases

package releases

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/dev/awstest"
	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
)

// A stack is one function's table, queues and settings, which both releases use.
type stack struct {
	t           *testing.T
	aws         aws.Config
	function    string
	env         []string
	dataTable   string
	source      string
	deadLetters string
	provider    *provider
}

func newStack(t *testing.T, function string, fifo bool, settings ...string) *stack {
	cfg := awstest.Config(t)
	s := &stack{
		t: t, aws: cfg, function: function, provider: newProvider(t), dataTable: awstest.Table(t, cfg),
		source: awstest.Queue(t, cfg, fifo), deadLetters: awstest.Queue(t, cfg, fifo),
	}
	s.env = append([]string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=" + cfg.Region, "AWS_ENDPOINT_URL=" + aws.ToString(cfg.BaseEndpoint),
		"DEDUP_TABLE=" + awstest.Table(t, cfg), "DATA_TABLE=" + s.dataTable,
		"DLQ_URL=" + s.deadLetters, "PAYMENT_URL=" + s.provider.url,
	}, settings...)
	return s
}

// bothWays runs a test as an upgrade, and as a rollback.
func bothWays(t *testing.T, test func(t *testing.T, writer, reader release)) {
	t.Run("upgrade", func(t *testing.T) { t.Parallel(); test(t, first, current) })
	t.Run("rollback", func(t *testing.T) { t.Parallel(); test(t, current, first) })
}

// A message with no id gets a new one at each delivery, as a resend does.
type message struct {
	body, id string
	request  string // the value of its attribute of that name
	receives int
}

func (s *stack) event(m message) ([]byte, error) {
	record := events.SQSMessage{
		MessageId: m.id, Body: m.body, ReceiptHandle: "handle",
		EventSource: "aws:sqs", EventSourceARN: awstest.QueueARN(s.aws, s.source),
		Attributes: map[string]string{"ApproximateReceiveCount": strconv.Itoa(max(m.receives, 1))},
	}
	if m.id == "" {
		record.MessageId = rand.Text()
	}
	if strings.HasSuffix(s.source, ".fifo") {
		record.Attributes["MessageGroupId"] = "group"
	}
	if m.request != "" {
		record.MessageAttributes = map[string]events.SQSMessageAttribute{"request": {DataType: "String", StringValue: &m.request}}
	}
	return json.Marshal(events.SQSEvent{Records: []events.SQSMessage{record}})
}

// An outcome is named after the metric that counts it.
type outcome string

const (
	processed outcome = "Processed"
	duplicate outcome = "Duplicate"
	conflict  outcome = "Conflicts"
	rejected  outcome = "Rejected"
	failed    outcome = "Failed"
	retried   outcome = "Retried"
)

// expect delivers a message to a release, and ends the test on any other outcome.
func (s *stack) expect(r release, m message, want outcome) {
	s.t.Helper()
	if err := s.deliver(r, m, want); err != nil {
		s.t.Fatalf("the %s release, given %s: %v", r.name, m.body, err)
	}
}

// deliver starts a new process for the message, so that no cache can answer for the table.
func (s *stack) deliver(r release, m message, want outcome) error {
	event, err := s.event(m)
	if err != nil {
		return err
	}
	var metrics, logs strings.Builder
	w, err := worker.Start(s.t.Context(), worker.Config{
		Command: []string{filepath.Join(r.dir, s.function)},
		Env:     append([]string{"RELEASE=" + r.name}, s.env...),
		Timeout: time.Minute,
		Stdout:  func(line string) { metrics.WriteString(line) },
		Stderr:  func(line string) { logs.WriteString("\n" + line) },
	})
	if err != nil {
		return err
	}
	answer, err := w.Invoke(s.t.Context(), event)
	w.Close() // which waits for the last of its output
	if err != nil {
		return fmt.Errorf("%w%s", err, &logs)
	}
	got, err := outcomeOf(metrics.String())
	if err != nil {
		return err
	}
	var response events.SQSEventResponse
	if err := json.Unmarshal(answer, &response); err != nil {
		return err
	}
	comesBack := len(response.BatchItemFailures) > 0
	if got != want || comesBack != (want == failed || want == retried) {
		return fmt.Errorf("got %s and the answer %s, want %s%s", got, answer, want, &logs)
	}
	return nil
}

func outcomeOf(metricsLine string) (outcome, error) {
	var counts map[outcome]any
	if err := json.Unmarshal([]byte(metricsLine), &counts); err != nil {
		return "", fmt.Errorf("reading the metrics %q: %w", metricsLine, err)
	}
	// A conflict is counted as rejected too, so it is looked for first.
	for _, o := range []outcome{conflict, rejected, processed, duplicate, failed, retried} {
		if counts[o] == 1.0 {
			return o, nil
		}
	}
	return "", fmt.Errorf("no outcome in the metrics %s", metricsLine)
}

// receive returns the messages in a queue, and fails unless there are that many.
func (s *stack) receive(queue string, want int) []types.Message {
	s.t.Helper()
	out, err := sqs.NewFromConfig(s.aws).ReceiveMessage(s.t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: &queue, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"},
	})
	if err != nil {
		s.t.Fatal(err)
	}
	if len(out.Messages) != want {
		s.t.Fatalf("the queue holds %d messages, want %d", len(out.Messages), want)
	}
	return out.Messages
}
