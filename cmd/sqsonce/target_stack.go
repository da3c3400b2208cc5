package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/smithy-go"
)

// fromStack reads the stack's consumers, or the chosen one, from its outputs.
func (t *target) fromStack(ctx context.Context, cfg aws.Config) ([]consumer, error) {
	out, err := cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &t.stack})
	api, refused := errors.AsType[smithy.APIError](err)
	if refused && strings.Contains(api.ErrorMessage(), "does not exist") || err == nil && len(out.Stacks) == 0 {
		return nil, fmt.Errorf("stack %s does not exist in %s; check --stack, --region and --profile", t.stack, cfg.Region)
	} else if err != nil {
		return nil, fmt.Errorf("reading stack %s: %w", t.stack, err)
	}
	outputs := map[string]string{}
	for _, o := range out.Stacks[0].Outputs {
		outputs[aws.ToString(o.OutputKey)] = aws.ToString(o.OutputValue)
	}
	var all []consumer
	for key := range outputs {
		if x, ok := consumerOf(key, outputs); ok {
			all = append(all, consumer{
				Name: strings.ToLower(x), QueueURL: outputs[x+"QueueUrl"], DLQURL: outputs[x+"DeadLetterQueueUrl"],
				place: placeIn(outputs, x), Function: outputs[x+"FunctionName"],
			})
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("stack %s (%s) has no output named like OrdersQueueUrl or OrdersDeadLetterQueueUrl; name its resources with flags instead", t.stack, out.Stacks[0].StackStatus)
	}
	slices.SortFunc(all, func(a, b consumer) int { return cmp.Compare(a.Name, b.Name) })
	if t.consumer == "" {
		return all, nil
	}
	for _, c := range all {
		if foldName(c.Name) == foldName(t.consumer) {
			return []consumer{c}, nil
		}
	}
	return nil, fmt.Errorf("stack %s has no consumer %q; it has %s", t.stack, t.consumer, strings.Join(consumerNames(all), ", "))
}

// consumerOf returns the start of a consumer's outputs, if key is the one that stands for
// it. That is its queue or, as a stream's consumer has none, its dead-letter queue.
func consumerOf(key string, outputs map[string]string) (prefix string, ok bool) {
	prefix, isDeadLetters := strings.CutSuffix(key, "DeadLetterQueueUrl")
	if !isDeadLetters {
		return strings.CutSuffix(key, "QueueUrl")
	}
	if outputs[prefix+"FunctionName"] != "" {
		return prefix, outputs[prefix+"QueueUrl"] == ""
	}
	// With no function of its own, it may belong to any of the stack's queues.
	for other := range outputs {
		if strings.HasSuffix(other, "QueueUrl") && !strings.HasSuffix(other, "DeadLetterQueueUrl") {
			return "", false
		}
	}
	return prefix, true
}
