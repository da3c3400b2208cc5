package doctor

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

func queueName(queueARN string) string { return queueARN[strings.LastIndex(queueARN, ":")+1:] }

func (g gatherer) readQueue(ctx context.Context, c *consumer, queueARN string) (q *queue, gone bool) {
	label := "queue " + queueName(queueARN)
	a, err := arn.Parse(queueARN)
	var found *sqs.GetQueueUrlOutput
	if err == nil {
		in := &sqs.GetQueueUrlInput{QueueName: &a.Resource, QueueOwnerAWSAccountId: &a.AccountID}
		found, err = g.sqs.GetQueueUrl(ctx, in, sqsapi.InRegionOf(queueARN))
	}
	if isMissing(err) && g.confirmMissing(ctx, a) {
		return nil, true
	} else if err != nil {
		c.couldNot(label, "sqs:GetQueueUrl", err)
		return nil, false
	}
	attributes, err := sqsapi.QueueAttributes(ctx, g.sqs, aws.ToString(found.QueueUrl))
	if err == nil {
		q, err = parseQueue(attributes)
	}
	if err != nil {
		c.couldNot(label, "sqs:GetQueueAttributes", err)
	}
	return q, false
}

// confirmMissing asks for a queue at its usual URL, because SQS answers a GetQueueUrl
// that it denies as if the queue did not exist.
func (g gatherer) confirmMissing(ctx context.Context, a arn.ARN) bool {
	host := "sqs." + a.Region + ".amazonaws.com"
	if a.Partition == "aws-cn" {
		host += ".cn"
	}
	_, err := sqsapi.QueueAttributes(ctx, g.sqs, "https://"+host+"/"+a.AccountID+"/"+a.Resource)
	return isMissing(err)
}

// readDeadLetterURL finds out whether the queue in DLQ_URL exists, and how long it keeps a letter.
func (g gatherer) readDeadLetterURL(ctx context.Context, c *consumer) {
	attributes, err := sqsapi.QueueAttributes(ctx, g.sqs, c.deadLetterURL)
	c.deadLetterRetention, _ = strconv.Atoi(attributes["MessageRetentionPeriod"]) // zero means unknown
	c.deadLetterGone = isMissing(err)
	if err != nil && !c.deadLetterGone {
		c.couldNot("queue in DLQ_URL", "sqs:GetQueueAttributes", err)
	}
}

func isMissing(err error) bool {
	_, missing := errors.AsType[*types.QueueDoesNotExist](err)
	return missing
}

func parseQueue(attributes map[string]string) (*queue, error) {
	redrive, policyErr := sqsapi.ParseRedrivePolicy(attributes)
	visibility, visibilityErr := strconv.Atoi(attributes["VisibilityTimeout"])
	retention, retentionErr := strconv.Atoi(attributes["MessageRetentionPeriod"])
	if err := errors.Join(policyErr, visibilityErr, retentionErr); err != nil {
		return nil, err
	}
	return &queue{visibility, retention, redrive.MaxReceives, redrive.DeadLetterARN, attributes["ContentBasedDeduplication"] == "true"}, nil
}
