package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/sqsonce/sqsonce/internal/dev/emulator"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// locateQueue returns the URL of a queue given by URL, ARN or name. A command works
// in one Region, so a queue in another is refused.
func locateQueue(ctx context.Context, client *sqs.Client, queue string) (string, error) {
	if named, own := sqsapi.Region(queue), client.Options().Region; named != "" && !strings.Contains(own, named) {
		return "", fmt.Errorf("queue %s is not in %s; give --region %s", queue, own, named)
	}
	if queue == "" || strings.Contains(queue, "://") {
		return queue, nil
	}
	in := sqs.GetQueueUrlInput{QueueName: &queue}
	if a, err := arn.Parse(queue); err == nil {
		in = sqs.GetQueueUrlInput{QueueName: &a.Resource, QueueOwnerAWSAccountId: &a.AccountID}
	}
	out, err := client.GetQueueUrl(ctx, &in)
	if isMissingQueue(err) {
		return "", fmt.Errorf("%w, and that you are allowed sqs:GetQueueUrl", queueReadError(client, queue, err))
	} else if err != nil {
		return "", queueReadError(client, queue, err)
	}
	return emulator.QueueURL(aws.ToString(client.Options().BaseEndpoint), aws.ToString(out.QueueUrl)), nil
}

// redriveTarget returns the ARN of the queue's dead-letter queue, if it has one.
func redriveTarget(ctx context.Context, client *sqs.Client, url string) (string, error) {
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameRedrivePolicy},
	})
	if err != nil {
		return "", queueReadError(client, url, err)
	}
	policy, err := sqsapi.ParseRedrivePolicy(out.Attributes)
	if err != nil {
		return "", fmt.Errorf("the redrive policy of queue %s: %w", url, err)
	}
	return policy.DeadLetterARN, nil
}

func queueReadError(client *sqs.Client, queue string, err error) error {
	if isMissingQueue(err) {
		return fmt.Errorf("queue %s does not exist in %s; check its name, --region and --profile", queue, client.Options().Region)
	}
	return fmt.Errorf("reading queue %s: %w", queue, err)
}

func isMissingQueue(err error) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && (api.ErrorCode() == "QueueDoesNotExist" || api.ErrorCode() == "AWS.SimpleQueueService.NonExistentQueue")
}
