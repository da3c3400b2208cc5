package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
	"github.com/sqsonce/sqsonce/internal/dev/terminal"
	"github.com/sqsonce/sqsonce/internal/text"
)

// previewSize bounds a payload that is shown before it is replaced.
const previewSize = 2000

const dlqFixExample = `  sqsonce dlq body --stack shop --consumer payments --id 'payments#o-1' > order.json
  sqsonce dlq fix --stack shop --consumer payments --id 'payments#o-1' --body order.json`

func dlqBodyCommand() *cobra.Command {
	var o dlqOptions
	var whole bool
	cmd := &cobra.Command{
		Use:   "body --id ID",
		Short: "Print one dead letter's payload, to edit for dlq fix",
		Long: `Print one dead letter's payload, without its SNS or EventBridge envelopes. It is exact
in a file or a pipe, and escaped on a terminal. --json prints the letter instead.`,
		Example: dlqFixExample,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, c, err := o.open(cmd)
			if err != nil {
				return err
			}
			_, l, err := o.soleLetter(cmd, sqs.NewFromConfig(cfg), c)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if o.json {
				return printJSON(out, l)
			}
			content := l.Content()
			if !whole {
				content = dlq.Unwrapped(content)
			}
			if newStatus(out).terminal {
				content = []byte(terminal.Printable(string(content)) + "\n")
			}
			_, err = out.Write(content)
			return err
		},
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&whole, "whole", false, "print its envelopes too")
	_ = cmd.MarkFlagRequired("id") // the flag exists
	return cmd
}

type fixOptions struct {
	dlqOptions
	removal
	redrive dlq.RedriveConfig
	body    string
}

func dlqFixCommand() *cobra.Command {
	var o fixOptions
	cmd := &cobra.Command{
		Use:   "fix --id ID --body FILE",
		Short: "Send a corrected body in place of one dead letter",
		Long: `Redrive one dead letter with a corrected body. It keeps its attributes, group, trace
and first message id. A stream's record is replayed under the position that it had.
The letter is deleted only after its replacement is confirmed, as in dlq redrive.

dlq body prints the payload to edit, and this puts it back into the letter's envelopes,
whose SNS signature then no longer holds. A file that is itself an envelope is sent as
it is. If the key has already had its effect, the correction is a conflict: give it a
new key, or see sqsonce explain.

` + dlqSaveHelp,
		Example: dlqFixExample,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.dlqOptions.addFlags(cmd)
	o.removal.addFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.body, "body", "", "the `FILE` with the corrected payload; - is standard input, and needs --yes")
	f.StringVar(&o.redrive.ReplayQueue, "to", "", "send a stream's record to the `QUEUE` that a Kafka worker polls for replays")
	f.BoolVar(&o.redrive.AllowNewID, "allow-new-id", false, "as in dlq redrive")
	f.BoolVar(&o.redrive.AnySource, "any-source", false, "as in dlq redrive")
	_ = cmd.MarkFlagRequired("id") // the flags exist
	_ = cmd.MarkFlagRequired("body")
	cmd.MarkFlagsMutuallyExclusive("function", "to")
	return cmd
}

func (o *fixOptions) run(cmd *cobra.Command) error {
	file, err := o.readBody(cmd)
	if err != nil {
		return err
	}
	cfg, c, err := o.open(cmd)
	if err != nil {
		return err
	}
	client := sqs.NewFromConfig(cfg)
	o.redrive.From = c.DLQURL
	o.redrive.To = c.QueueURL
	o.redrive.Function = c.invoked
	o.redrive.Lambda = lambda.NewFromConfig(cfg)
	o.redrive.ReplayQueue, err = locateQueue(cmd.Context(), client, o.redrive.ReplayQueue)
	if err != nil {
		return err
	}
	listing, l, err := o.soleLetter(cmd, client, c)
	if err != nil {
		return err
	}
	content, err := l.Corrected(file)
	if err != nil {
		return fmt.Errorf("--body %s: %w", o.body, err)
	}
	printTable(cmd.ErrOrStderr(), nil, [][]string{
		{"Letter", l.ID + " " + l.RecordID},
		{"Reason", l.Reason + " " + l.Error},
		{"Was", text.Clip(string(dlq.Unwrapped(l.Content())), previewSize)},
		{"Will be", text.Clip(string(dlq.Unwrapped(content)), previewSize)},
	})
	if l.HoldsSeveralEvents() {
		fmt.Fprintln(cmd.ErrOrStderr(), "The letter holds several events. Unless each has a key of its own, one that changes place runs again.")
	}
	if err := o.confirmAndSave(cmd, "Give the correction to its consumer, and delete the letter?", listing); err != nil {
		return err
	}
	report, err := dlq.Fix(cmd.Context(), client, o.redrive, l, content)
	report.Left = slices.DeleteFunc(report.Left, func(m dlq.Move) bool { return m.ID != l.ID })
	report.Coverage = dlq.Coverage{Complete: true} // the rest of the queue is beside the point
	if err == nil && len(report.Moved) == 0 {
		err = errors.New("the correction was not confirmed, so the letter was not deleted")
	}
	if o.json {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), map[string]any{"saved": o.file, "moved": report.Moved, "left": report.Left}))
	}
	printRedrive(cmd.OutOrStdout(), report, report.Left)
	return err
}

func (o *fixOptions) readBody(cmd *cobra.Command) ([]byte, error) {
	if o.body != "-" {
		return os.ReadFile(o.body)
	}
	if !o.yes {
		return nil, errors.New("--body - takes standard input, which leaves no way to ask; give --yes, or a file")
	}
	return io.ReadAll(cmd.InOrStdin())
}

// soleLetter returns the one letter that the filters select, and a listing of it.
func (o *dlqOptions) soleLetter(cmd *cobra.Command, client dlq.Client, c consumer) (dlq.Listing, dlq.Letter, error) {
	listing, err := o.matching(cmd, client, c)
	if err != nil {
		return listing, dlq.Letter{}, err
	}
	letters := listing.Letters()
	switch l := letters[0]; {
	case len(letters) > 1:
		printListing(cmd.ErrOrStderr(), listing)
		err = fmt.Errorf("%d dead letters match; give the ID of one", len(letters))
	case l.Reason == dlq.Dropped:
		err = fmt.Errorf("%s is a mapping's notice, which holds no payload", l.ID)
	case l.Incomplete != "":
		err = fmt.Errorf("%s has no whole payload: %s", l.ID, l.Incomplete)
	}
	return listing, letters[0], err
}
