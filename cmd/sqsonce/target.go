package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"
)

// A target is the consumers that a command acts on, named by a function, by a stack or by
// flags, which override both. Flags that are not given may come from [savedFile].
type target struct {
	awsFlags
	consumer, queue, dlq, table, layout string

	tableOnly  bool // the command uses no queue, so it needs no rights to one
	changes    bool // the command changes something, so it must not guess
	wholeStack bool // the command ignores --consumer
	notes      io.Writer
}

// A consumer is the resources of one consumer. Any of them may be empty.
type consumer struct {
	Name, QueueURL, DLQURL, Function string
	place

	invoked string // the function that --function names, with the alias that its mappings invoke
}

func (t *target) register(cmd *cobra.Command) {
	t.awsFlags.register(cmd)
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return t.prepare(cmd) }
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
	if t.stack+t.function+t.queue+t.dlq+t.table == "" {
		if t.tableOnly {
			return aws.Config{}, nil, errors.New("give --stack, --function or --table; sqsonce use saves them")
		}
		return aws.Config{}, nil, errors.New("give --stack or --function, or name resources with --queue, --dlq or --table; sqsonce use saves them")
	}
	cfg, err := t.config(ctx)
	if err != nil {
		return cfg, nil, err
	}
	consumers := []consumer{{}}
	switch {
	case t.stack != "":
		consumers, err = t.fromStack(ctx, cfg)
	case t.function != "":
		consumers[0], err = t.fromFunction(ctx, cfg)
	}
	if err != nil {
		return cfg, nil, err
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
		if t.queue != "" && t.stack != "" {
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

// lacks is the error of a command that needs something which was not found. flag supplies it.
func (t *target) lacks(what, flag string) error {
	use := "sqsonce use"
	if name := t.name(); name != "" {
		use += " " + name
	}
	return fmt.Errorf("%s; give %s, or save it with: %s %[2]s", what, flag, use)
}

// name returns the flag that names the function or the stack, if there is one.
func (t *target) name() string {
	return asFlags([]setting{{"function", &t.function}, {"stack", &t.stack}})
}

func (t *target) ambiguous(consumers []consumer) error {
	return fmt.Errorf("stack %s has several consumers; choose one with --consumer: %s", t.stack, strings.Join(consumerNames(consumers), ", "))
}

func (t *target) completeConsumer(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	if _, err := t.adoptSaved(cmd); err != nil || t.stack == "" {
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
