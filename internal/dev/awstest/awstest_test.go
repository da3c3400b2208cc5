package awstest

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

func TestOnlyLoopbackIsAccepted(t *testing.T) {
	for endpoint, want := range map[string]bool{
		"http://127.0.0.1:4566": true, "http://localhost:4566": true, "http://[::1]:4566": true,
		"http://192.0.2.1": false, "http://localhost.invalid": false, "127.0.0.1:4566": false,
	} {
		if err := checkLoopback(endpoint); (err == nil) != want {
			t.Errorf("%s: got %v, want accepted = %v", endpoint, err, want)
		}
	}
}

func TestResourcesExist(t *testing.T) {
	cfg := Config(t)
	table := Table(t, cfg)
	if _, err := dynamodb.NewFromConfig(cfg).DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &table}); err != nil {
		t.Error(err)
	}
	for _, fifo := range []bool{false, true} {
		url := Queue(t, cfg, fifo)
		out, err := sqs.NewFromConfig(cfg).GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{"All"}})
		if err != nil {
			t.Fatal(err)
		}
		if got := out.Attributes; got["QueueArn"] != QueueARN(cfg, url) || (got["FifoQueue"] == "true") != fifo {
			t.Errorf("fifo = %v: %s has the attributes %v", fifo, url, got)
		}
	}
}
