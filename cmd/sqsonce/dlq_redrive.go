package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
)

type redriveOptions struct {
	dlqOptions
	dlq.RedriveConfig
	yes bool
}

func dlqRedriveCommand() *cobra.Command {
	var o redriveOptions
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Move dead letters back to their queue, or replay a stream's",
		Long: `Move dead letters back to their queue, with their bodies, attributes, groups and
first message ids. Fix the cause first: a message that fails again during the run
is left for the next one.

A message is deleted only after SQS has confirmed its copy. If the command is
killed nothing is lost: run it again after a minute. A few messages may then be
sent twice, which the consumer sees as duplicates.

On a FIFO queue no message passes an earlier one of its group, so one that is left,
by a filter too, keeps the rest of its group back.

A stream's record never goes to a source queue. It is replayed, under the key that it
had, by invoking the function that dead-lettered it, and is deleted only if that answers
that it is done. The whole queue is read first, so that records go in their stream's
order. One that fails stays, and so do later ones with its partition key, unless a
filter leaves it out. A Kafka worker is no function: give --to, with the queue that it
polls for replays. A mapping's own notice of dropped records always stays.

The exit status is 1 if a matching message had to be left, unless it arrived during
the run. It is also 1 if an --id was not found, unless --limit ended the run, or if
nothing matched and some of the queue could not be read.

` + dlqConsumerHelp,
		Example: `  sqsonce dlq redrive --stack shop --consumer inventory --reason permanent --dry-run
  sqsonce dlq redrive --stack shop --consumer payments --reason exhausted --rate 5
  sqsonce dlq redrive --stack shop --consumer inventory --id 'inventory#o-17' --yes
  sqsonce dlq redrive --dlq ledger-dead --function ledger:live
  sqsonce dlq redrive --dlq ledger-dead --to ledger-replay`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.addFlags(cmd)
	f := cmd.Flags()
	f.IntVar(&o.limit, "limit", 0, "move or replay at most `N` messages (default: all)")
	f.Float64Var(&o.Rate, "rate", 0, "move or replay at most `N` messages a second (default: no limit)")
	f.BoolVar(&o.DryRun, "dry-run", false, "show what would move, but send and delete nothing")
	f.BoolVar(&o.AllowNewID, "allow-new-id", false, "also move messages with no room to carry their first id; a consumer keyed on the message id or the deduplication id may repeat them")
	f.BoolVar(&o.AnySource, "any-source", false, "also move messages that came from a queue other than the destination and, with --to, records that a function dead-lettered; with --function, those of another")
	f.StringVar(&o.ReplayQueue, "to", "", "move a stream's records to the `QUEUE` that a Kafka worker polls for replays")
	cmd.MarkFlagsMutuallyExclusive("function", "to")
	f.BoolVarP(&o.yes, "yes", "y", false, "do not ask before moving")
	return cmd
}

func (o *redriveOptions) run(cmd *cobra.Command) error {
	if cmd.Flag("rate").Changed && !(o.Rate >= dlq.MinRate) { // NaN too
		return fmt.Errorf("--rate must be at least %g", dlq.MinRate)
	}
	if err := refuseEmpty(cmd, "function", "to"); err != nil {
		return err
	}
	cfg, c, err := o.open(cmd)
	if err != nil {
		return err
	}
	o.Function = c.invoked
	client := sqs.NewFromConfig(cfg)
	o.ReplayQueue, err = locateQueue(cmd.Context(), client, o.ReplayQueue)
	if err != nil {
		return err
	}
	if !o.DryRun {
		if err := confirm(cmd, o.yes, o.question(c)); err != nil {
			return err
		}
	}
	status := newStatus(cmd.ErrOrStderr())
	o.From = c.DLQURL
	o.To = c.QueueURL
	o.Lambda = lambda.NewFromConfig(cfg)
	o.Filter = o.filter
	o.Limit = o.limit
	o.Progress = func(moved, seen int) { status.progress(fmt.Sprintf("%d read, %d moved", seen, moved)) }
	report, err := dlq.Redrive(cmd.Context(), client, o.RedriveConfig)
	status.clear()
	if err != nil && report.Seen == 0 {
		return err
	}

	stuck := slices.DeleteFunc(slices.Clone(report.Left), func(m dlq.Move) bool { return m.Cause == dlq.Filtered || m.Cause == dlq.Recent })
	if err == nil && len(stuck) > 0 && !o.DryRun {
		err = fmt.Errorf("%d of the matching messages could not be moved", len(stuck))
	}
	if err == nil && !o.DryRun && o.mayHaveMissed(report) {
		err = errors.New("what was asked for may be in the part of the queue that could not be read; on a FIFO queue, redrive or discard the messages ahead of it first")
	}
	if err == nil && len(report.NotFound) > 0 && !o.reachedLimit(report) {
		err = notFoundError(report)
	}
	if o.json {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
	}
	printRedrive(cmd.OutOrStdout(), report, stuck)
	return err
}

func (o *redriveOptions) reachedLimit(r dlq.Report) bool {
	return o.limit > 0 && len(r.Moved) >= o.limit
}

func notFoundError(r dlq.Report) error {
	ids := strings.Join(r.NotFound, " or ")
	if !r.Complete {
		return fmt.Errorf("no dead letter that could be read has the id %s", ids)
	}
	return fmt.Errorf("no dead letter has the id %s; it may have been redriven already, and dlq list shows what is left", ids)
}

// mayHaveMissed reports whether the letters that were asked for may be among those not read.
func (o *redriveOptions) mayHaveMissed(r dlq.Report) bool {
	if r.Complete || o.reachedLimit(r) {
		return false
	}
	filtered := func(m dlq.Move) bool { return m.Cause == dlq.Filtered }
	return len(r.NotFound) > 0 || len(r.Moved) == 0 && slices.ContainsFunc(r.Left, filtered)
}

// question says where each kind of letter would go.
func (o *redriveOptions) question(c consumer) string {
	replay := "through " + cmp.Or(o.Function, "the function that dead-lettered each")
	if o.ReplayQueue != "" {
		replay = "by moving them to " + o.ReplayQueue
	}
	if c.QueueURL == "" {
		return fmt.Sprintf("Replay the matching stream records in %s %s?", c.DLQURL, replay)
	}
	return fmt.Sprintf("Move the matching messages from %s to %s, and replay any stream records %s?", c.DLQURL, c.QueueURL, replay)
}
