package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	"github.com/spf13/cobra"
)

// A target is the consumers that a command acts on, named by a stack, by flags,
// or by a stack with flags that override it.
type target struct {
	awsFlags
	consumer, queue, dlq, table, layout string

	tableOnly bool // the command uses no queue, so it needs no rights to one
}

// A consumer is the resources of one consumer. Any of them may be empty.
type consumer struct {
	Name, QueueURL, DLQURL, Function string
	place
}

func (t *target) register(cmd *cobra.Command) {
	t.awsFlags.register(cmd)
	p := cmd.PersistentFlags()
	p.StringVar(&t.consumer, "consumer", "", "act on the consumer `NAME` alone, spelled as in its dedup.Config")
	p.StringVar(&t.table, "table", "", "the `NAME` of the table of records")
	if !t.tableOnly {
		p.StringVar(&t.queue, "queue", "", "the source `QUEUE`: a URL, an ARN or a name")
		p.StringVar(&t.dlq, "dlq", "", "the dead-letter `QUEUE` (default: from the source's redrive policy)")
	}
	// Registering fails only for a flag that the command lacks.
	_ = cmd.RegisterFlagCompletionFunc("consumer", t.completeConsumer)
	for _, name := range []string{"table", "queue", "dlq"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
}

// resolve finds every consumer that the flags name. If it succeeds, there is at least
// one.
func (t *target) resolve(ctx context.Context) (aws.Config, []consumer, error) {
	if t.stack == "" && t.queue == "" && t.dlq == "" && t.table == "" {
		if t.tableOnly {
			return aws.Config{}, nil, errors.New("give --stack or --table")
		}
		return aws.Config{}, nil, errors.New("give --stack, or name resources with --queue, --dlq or --table")
	}
	cfg, err := t.config(ctx)
	if err != nil {
		return cfg, nil, err
	}
	consumers := []consumer{{}}
	if t.stack != "" {
		consumers, err = t.fromStack(ctx, cfg)
		if err != nil {
			return cfg, nil, err
		}
	}
	if len(consumers) > 1 && t.queue+t.dlq != "" {
		return cfg, nil, t.ambiguous(consumers)
	}
	if err := t.overridePlaces(consumers); err != nil {
		return cfg, nil, err
	}
	client := sqs.NewFromConfig(cfg)
	for i := range consumers {
		c := &consumers[i]
		c.Name = cmp.Or(t.consumer, c.Name)
		if t.tableOnly {
			continue
		}
		if t.queue != "" {
			c.DLQURL = "" // the stack's belongs to another queue
		}
		c.QueueURL, err = locateQueue(ctx, client, cmp.Or(t.queue, c.QueueURL))
		if err != nil {
			return cfg, nil, err
		}
		dlq := cmp.Or(t.dlq, c.DLQURL)
		if dlq == "" && c.QueueURL != "" {
			dlq, err = redriveTarget(ctx, client, c.QueueURL)
			if err != nil {
				return cfg, nil, err
			}
		}
		c.DLQURL, err = locateQueue(ctx, client, dlq)
		if err != nil {
			return cfg, nil, err
		}
	}
	return cfg, consumers, nil
}

// resolveOne is resolve for a command that acts on a single consumer.
func (t *target) resolveOne(ctx context.Context) (aws.Config, consumer, error) {
	cfg, consumers, err := t.resolve(ctx)
	if err != nil {
		return cfg, consumer{}, err
	}
	if len(consumers) > 1 {
		return cfg, consumer{}, t.ambiguous(consumers)
	}
	return cfg, consumers[0], nil
}

func (t *target) ambiguous(consumers []consumer) error {
	return fmt.Errorf("stack %s has several consumers; choose one with --consumer: %s", t.stack, strings.Join(consumerNames(consumers), ", "))
}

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

func (t *target) completeConsumer(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	if t.stack == "" {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	whole := target{awsFlags: t.awsFlags, tableOnly: true}
	_, consumers, _ := whole.resolve(ctx) // a shell has nowhere to show an error
	return consumerNames(consumers), cobra.ShellCompDirectiveNoFileComp
}

func consumerNames(consumers []consumer) []string {
	names := make([]string, len(consumers))
	for i, c := range consumers {
		names[i] = c.Name
	}
	return names
}

// foldName removes from a consumer's name whatever the key of a stack output cannot
// hold, so that the two can be compared.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
