package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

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
		Short: "Move dead letters back to their queue",
		Long: `Move dead letters back to their queue, with their bodies, attributes, groups and
first message ids. Fix the cause first: a message that fails again during the run
is left for the next one.

A message is deleted only after SQS has confirmed its copy. If the command is
killed nothing is lost: run it again after a minute. A few messages may then be
sent twice, which the consumer sees as duplicates.

On a FIFO queue no message passes an earlier one of its group, so one that is left,
by a filter too, keeps the rest of its group back.

The exit status is 1 if a matching message had to be left, unless it arrived during
the run.`,
		Example: `  sqsonce dlq redrive --stack shop --consumer inventory --reason permanent --dry-run
  sqsonce dlq redrive --stack shop --consumer payments --reason exhausted --rate 5
  sqsonce dlq redrive --stack shop --consumer inventory --id 'inventory#o-17' --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.addFlags(cmd)
	f := cmd.Flags()
	f.IntVar(&o.limit, "limit", 0, "move at most `N` messages (default: all)")
	f.Float64Var(&o.Rate, "rate", 0, "move at most `N` messages a second (default: no limit)")
	f.BoolVar(&o.DryRun, "dry-run", false, "show what would move, but send and delete nothing")
	f.BoolVar(&o.AllowNewID, "allow-new-id", false, "also move messages with no room to carry their first id; a consumer keyed on the message id or the deduplication id may repeat them")
	f.BoolVar(&o.AnySource, "any-source", false, "also move messages that came from a queue other than the destination")
	f.BoolVarP(&o.yes, "yes", "y", false, "do not ask before moving")
	return cmd
}

func (o *redriveOptions) run(cmd *cobra.Command) error {
	if cmd.Flag("rate").Changed && !(o.Rate >= dlq.MinRate) { // NaN too
		return fmt.Errorf("--rate must be at least %g", dlq.MinRate)
	}
	client, c, err := o.open(cmd)
	if err != nil {
		return err
	}
	if c.QueueURL == "" {
		return errors.New("no queue to move messages to; give --queue or --stack")
	}
	if !o.DryRun {
		if err := confirm(cmd, o.yes, fmt.Sprintf("Move the matching messages from %s to %s?", c.DLQURL, c.QueueURL)); err != nil {
			return err
		}
	}
	status := newStatus(cmd.ErrOrStderr())
	o.From = c.DLQURL
	o.To = c.QueueURL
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
	if o.json {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), report))
	}
	printRedrive(cmd.OutOrStdout(), report, stuck)
	return err
}

func printRedrive(w io.Writer, r dlq.Report, stuck []dlq.Move) {
	moved, left := "Moved", "Left"
	if r.DryRun {
		moved, left = "Would move", "Would leave"
		printMoves(w, r.Moved, "REASON", func(m dlq.Move) string { return m.Reason })
	}
	printMoves(w, stuck, "LEFT BECAUSE", func(m dlq.Move) string { return string(m.Cause) + " " + m.Error })
	fmt.Fprintf(w, "%s %d to %s\n", moved, len(r.Moved), r.To)

	counts := map[dlq.Cause]int{}
	for _, m := range r.Left {
		counts[m.Cause]++
	}
	for _, c := range []struct {
		cause dlq.Cause
		text  string
	}{
		{dlq.Filtered, "that did not match"},
		{dlq.Recent, "that failed again, or first arrived, during this run"},
		{dlq.OtherSource, "that came from another queue; see --any-source"},
		{dlq.NoRoom, "with no room to carry the first message id; see --allow-new-id"},
		{dlq.Blocked, "behind an earlier message that was left"},
		{dlq.NotSent, "that the destination did not confirm"},
	} {
		if n := counts[c.cause]; n > 0 {
			fmt.Fprintf(w, "%s %d %s\n", left, n, c.text)
		}
	}
	printCoverage(w, r.Coverage)
}

func printMoves(w io.Writer, moves []dlq.Move, column string, cell func(dlq.Move) string) {
	if len(moves) == 0 {
		return
	}
	var rows [][]string
	for _, m := range moves[:min(len(moves), lettersShown)] {
		rows = append(rows, []string{m.ID, cell(m)})
	}
	printTable(w, []string{"ID", column}, rows)
	printMore(w, len(moves))
	fmt.Fprintln(w)
}
