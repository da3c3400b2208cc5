package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
)

// lettersShown bounds the rows of a table of dead letters; --json has them all.
const lettersShown = 20

func dlqCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dlq",
		Short: "List dead letters, and redrive, correct or discard them",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(dlqListCommand(), dlqRedriveCommand(), dlqBodyCommand(), dlqFixCommand(), dlqDiscardCommand())
	return cmd
}

const dlqConsumerHelp = `With --stack, --consumer chooses the queue. Otherwise it selects the letters whose
record ids start with that name. Letters with no record id, such as unreadable ones,
are then counted and left out, unless --id names them.`

// dlqOptions are the flags that select dead letters.
type dlqOptions struct {
	target
	filter dlq.Filter
	limit  int
}

func (o *dlqOptions) addFlags(cmd *cobra.Command) {
	o.register(cmd)
	f := cmd.Flags()
	f.StringSliceVar(&o.filter.Reasons, "reason", nil, "only messages with this `REASON`: "+strings.Join(dlq.Reasons(), ", ")+"; repeatable")
	f.StringArrayVar(&o.filter.IDs, "id", nil, "only the message with this `ID`: its own, its first, its record's or its step's; repeatable")
	f.StringVar(&o.filter.Contains, "contains", "", "only messages with `TEXT` in the body, the error, or a stream record's payload or key")
	_ = cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(dlq.Reasons(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (o *dlqOptions) open(cmd *cobra.Command) (aws.Config, consumer, error) {
	if err := refuseEmpty(cmd, "reason", "id", "contains", "consumer"); err != nil {
		return aws.Config{}, consumer{}, err
	}
	for _, reason := range o.filter.Reasons {
		if !slices.Contains(dlq.Reasons(), reason) {
			return aws.Config{}, consumer{}, fmt.Errorf("--reason is %q; want one of %s", reason, strings.Join(dlq.Reasons(), ", "))
		}
	}
	if cmd.Flags().Changed("limit") && o.limit < 1 {
		return aws.Config{}, consumer{}, errors.New("--limit must be more than 0")
	}
	if o.stack == "" {
		o.filter.Consumer = o.consumer
	}
	cfg, c, err := o.resolveOne(cmd.Context())
	if err != nil {
		return cfg, c, err
	}
	if c.DLQURL == "" {
		return cfg, c, o.lacks("no dead-letter queue is known", "--dlq QUEUE")
	}
	return cfg, c, nil
}

func dlqListCommand() *cobra.Command {
	var o dlqOptions
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show dead letters, grouped by reason",
		Long: `Show dead letters, grouped by reason. The reason "unknown" means that the message
gives none, as when the queue's redrive policy moved it.

A stream's record is one row, even if it took several messages; --json has all of it.
The reason "dropped" marks a mapping's own notice that it gave up on records. That has
their positions, and not the records.

SQS can show a message only by hiding it from other readers. The listing reads up to
--limit messages and then makes every one visible again, also on Ctrl-C.
It says so when it has not seen the whole queue: a FIFO queue shows only the head
of each group.

The table shows the payload within any SNS or EventBridge envelope. --json has that,
the whole body and the attributes.

` + dlqConsumerHelp,
		Example: `  sqsonce dlq list --stack shop --consumer inventory
  sqsonce dlq list --stack shop --consumer payments --reason exhausted --contains o-17 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, c, err := o.open(cmd)
			if err != nil {
				return err
			}
			status := newStatus(cmd.ErrOrStderr())
			listing, err := dlq.List(cmd.Context(), sqs.NewFromConfig(cfg), dlq.ListConfig{
				Queue: c.DLQURL, Filter: o.filter, Limit: o.limit,
				Progress: func(seen int) { status.progress(fmt.Sprintf("%d read", seen)) },
			})
			status.clear()
			switch {
			case listing.Reasons == nil:
			case o.json:
				err = errors.Join(err, printJSON(cmd.OutOrStdout(), listing))
			default:
				printListing(cmd.OutOrStdout(), listing)
			}
			return err
		},
	}
	o.addFlags(cmd)
	cmd.Flags().IntVar(&o.limit, "limit", 1000, "read at most `N` messages, matching or not")
	return cmd
}

func printMore(w io.Writer, total int) {
	if total > lettersShown {
		fmt.Fprintf(w, "and %d more; --json shows all\n", total-lettersShown)
	}
}

func printUnowned(w io.Writer, n int) {
	if n > 0 {
		fmt.Fprintf(w, "Left out %d with no record id, which may be any consumer's. Give --id, or leave out --consumer, here and in %s.\n", n, savedFile)
	}
}

func printCoverage(w io.Writer, c dlq.Coverage) {
	switch {
	case c.Complete:
	case c.Seen < c.Depth:
		fmt.Fprintf(w, "This is not the whole queue: %d of about %d were read. %s\n", c.Seen, c.Depth, strings.Join(c.Caveats, " "))
	default:
		fmt.Fprintf(w, "This may not be the whole queue. %s\n", strings.Join(c.Caveats, " "))
	}
}
