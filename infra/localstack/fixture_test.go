//go:build localstack

// Package localstack consumes from LocalStack's SQS, SNS, S3 and EventBridge, with
// dynoxide for DynamoDB. Run it with make test-localstack-services.
package localstack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
	"github.com/sqsonce/sqsonce/internal/dev/local"
)

// A consumer is a function's real binary, behind a queue on LocalStack.
type consumer struct {
	*local.Runner
	cfg aws.Config
	sqs *sqs.Client
}

// endpoint returns one address for every service. It passes DynamoDB's calls to dynoxide.
func endpoint(t *testing.T) string {
	if os.Getenv("SQSONCE_TEST_LOCALSTACK") == "" || os.Getenv(awstest.EndpointVariable) == "" {
		t.Fatal("run this suite with make test-localstack-services")
	}
	localStack := suite.Must(url.Parse(os.Getenv("SQSONCE_TEST_LOCALSTACK")))(t)
	dynoxide := suite.Must(url.Parse(*awstest.Config(t).BaseEndpoint))(t)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if strings.HasPrefix(r.In.Header.Get("X-Amz-Target"), "DynamoDB_") {
				r.SetURL(dynoxide)
			} else {
				r.SetURL(localStack)
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}

// program returns the path of a binary that make built beside this one.
func program(t *testing.T, name string) string {
	return filepath.Join(filepath.Dir(suite.Must(os.Executable())(t)), name)
}

// create makes a consumer's queues and tables, but does not start its function.
func create(t *testing.T, cfg local.Config, args ...string) consumer {
	cfg.Endpoint = endpoint(t)
	cfg.Command = append([]string{program(t, cfg.Name)}, args...)
	cfg.Workers = 2
	cfg.Log = func(line string) { t.Log(line) }
	c := consumer{Runner: suite.Must(local.Create(t.Context(), cfg))(t), cfg: awstest.ConfigAt(cfg.Endpoint)}
	c.sqs = sqs.NewFromConfig(c.cfg)
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func start(t *testing.T, cfg local.Config, args ...string) consumer {
	c := create(t, cfg, args...)
	c.launch(t)
	return c
}

func (c consumer) launch(t *testing.T) {
	if err := c.Launch(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func (c consumer) send(t *testing.T, bodies ...string) {
	for _, body := range bodies {
		suite.Must(c.sqs.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &c.QueueURL, MessageBody: &body}))(t)
	}
}

// await waits until the function has acknowledged so many messages in all. An empty
// queue would prove nothing, as the other services deliver to it in their own time.
func (c consumer) await(t *testing.T, messages int) {
	t.Helper()
	suite.Await(t, "messages acknowledged", func() int { return c.Stats().Acknowledged }, messages)
}

// values returns an attribute of each item in the data table that has it, by partition key.
func (c consumer) values(t *testing.T, attribute string) map[string]string {
	values := map[string]string{}
	for _, item := range suite.Must(c.Items(t.Context(), c.DataTable))(t) {
		key, ok := item["PK"].(string)
		if !ok {
			key = item.ID()
		}
		if value, ok := item[attribute]; ok {
			values[key] = fmt.Sprint(value)
		}
	}
	return values
}

// flags name only the source queue, so the command must find its dead-letter queue.
func (c consumer) flags() []string {
	return []string{"--endpoint", *c.cfg.BaseEndpoint, "--queue", c.QueueURL}
}

func (c consumer) deadLetters(t *testing.T) map[string][]string {
	t.Helper()
	return suite.DeadLetters(t, program(t, "sqsonce"), c.flags()...)
}

func (c consumer) redrive(t *testing.T, flags ...string) {
	t.Helper()
	command := append([]string{program(t, "sqsonce"), "dlq", "redrive", "--yes"}, c.flags()...)
	suite.Run(t, append(command, flags...)...)
}
