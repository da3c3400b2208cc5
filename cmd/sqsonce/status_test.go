package main

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func TestStatus(t *testing.T) {
	s := newShop(t)
	s.putEveryState()
	s.put(dedup.Record{ID: "renamed#1", Status: dedup.StatusCommitted})
	for i := range 8 {
		s.put(dedup.Record{ID: fmt.Sprint("order-events#", i), Status: dedup.StatusReleased, Failures: 1})
	}
	client := sqs.NewFromConfig(s.cfg)
	for _, url := range []string{s.queue, s.queue, s.queue, s.dlq} {
		if _, err := client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &url, MessageBody: aws.String("{}")}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &s.queue, MaxNumberOfMessages: 1}); err != nil {
		t.Fatal(err)
	}
	s.expect(0, "status --stack shop",
		"orderevents 0 0 0 - 0 0 0 0 8", "payments 2 1 0 1 1 1 1 1 1", "renamed - - - - 0 0 1 0 0", "LAST ERROR payments#stuck", "and 4 more")
	s.expect(0, "status --stack shop --max-scan 2", "0+", "Cut short after 2 items")
	if out := s.expect(0, "status --stack shop --consumer payments --json", `"waiting": 2`, `"stuck": 1`, `"complete": true`); strings.Contains(out, "renamed") {
		t.Errorf("another consumer is shown:\n%s", out)
	}

	_, err := client.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: &s.queue, Attributes: map[string]string{
		"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":"50"}`, awstest.QueueARN(s.cfg, s.dlq)),
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, queue := range []string{s.queue, path.Base(s.queue), awstest.QueueARN(s.cfg, s.queue)} {
		s.expect(0, "status --queue "+queue, "- 2 1 0 1 - - - - -", "Records were not read")
	}
}

func TestStatusNamesWhatIsMissing(t *testing.T) {
	s := newShop(t)
	for flags, want := range map[string]string{
		"":                                    "give --stack",
		"--stack nope":                        "stack nope does not exist in us-east-1",
		"--table nope":                        "table nope does not exist in us-east-1",
		"--queue nope":                        "queue nope does not exist in us-east-1",
		"--dlq " + s.dlq + "x":                s.dlq + "x does not exist",
		"--queue arn:aws:sqs:eu-west-1:123:q": "give --region eu-west-1",
		"--stack shop --consumer nope":        "it has orderevents, payments",
		"--stack shop --queue q":              "choose one with --consumer",
	} {
		s.expect(1, "status "+flags, want)
	}
}

func TestRecordCompletion(t *testing.T) {
	s := newShop(t)
	for flag, want := range map[string]string{"--consumer=": "orderevents\npayments\n:4", "--state=": "all\nstuck\n"} {
		var out strings.Builder
		run(t.Context(), []string{"__complete", "record", "list", "--endpoint", s.endpoint, "--stack", "shop", flag}, nil, &out, &out)
		if !strings.HasPrefix(out.String(), want) {
			t.Errorf("%s completes as %q, want %q", flag, &out, want)
		}
	}
}
