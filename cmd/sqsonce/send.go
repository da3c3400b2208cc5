package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

type sendOptions struct {
	target
	labels msgfile.Labels
	dryRun bool
}

func sendCommand() *cobra.Command {
	var o sendOptions
	cmd := &cobra.Command{
		Use:   "send FILE",
		Short: "Send the messages in a file to a queue",
		Long: `Send the messages in FILE: JSON Lines, a JSON array or a saved SQS event; - is
standard input. The whole file is checked before anything is sent.

Each message carries an id in the attribute sqsonce-id. By default it comes from
the file's content and the message's position, so an interrupted send can be run
again: a consumer keyed on that attribute, or on a field of the body, skips what
it already has. An edited file gets new ids; --id-field gives ids that last.

On a FIFO queue each group keeps its order, and SQS itself drops a repeat within
five minutes. The exit status is 1 unless SQS confirmed every message.`,
		Example: `  sqsonce send orders.jsonl --stack shop --consumer inventory --id-field order_id
  sqsonce send entries.jsonl --stack shop --consumer ledger --group-field account
  echo '{"order_id":"o-1"}' | sqsonce send - --queue https://sqs.us-east-1.amazonaws.com/123456789012/orders`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("send takes one argument, a file or - for standard input; see sqsonce send --help")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	o.register(cmd)
	f := cmd.Flags()
	f.StringVar(&o.labels.IDField, "id-field", "", "take each message's id from this `FIELD` of its body, such as detail.order_id")
	f.StringVar(&o.labels.IDSalt, "id-salt", "", "mix `TEXT` into the default ids, to send the same file as new messages")
	f.StringVar(&o.labels.Group, "group", "", "put every message in the group `ID`")
	f.StringVar(&o.labels.GroupField, "group-field", "", "take each message's group from this `FIELD` of its body")
	f.StringVar(&o.labels.DeduplicationField, "deduplication-field", "", "take each FIFO deduplication id from this `FIELD` (default: a hash of id, group and body)")
	f.BoolVar(&o.dryRun, "dry-run", false, "check the file and show the ids, but send nothing")
	cmd.MarkFlagsMutuallyExclusive("id-field", "id-salt")
	cmd.MarkFlagsMutuallyExclusive("group", "group-field")
	return cmd
}

type sendReport struct {
	Queue    string        `json:"queue"`
	DryRun   bool          `json:"dry_run"`
	Sent     int           `json:"sent"`
	Messages []sentMessage `json:"messages"`
}

type sentMessage struct {
	Origin string `json:"origin"`
	ID     string `json:"id"`
	Group  string `json:"group,omitempty"`
	Error  string `json:"error,omitempty"` // why it was not confirmed
}

func (o *sendOptions) run(cmd *cobra.Command, file string) error {
	ctx := cmd.Context()
	if err := refuseEmpty(cmd, "id-field", "id-salt", "group", "group-field", "deduplication-field"); err != nil {
		return err
	}
	cfg, c, err := o.resolveOne(ctx)
	if err != nil {
		return err
	}
	if c.QueueURL == "" {
		return o.lacks("no queue to send to", "--queue QUEUE")
	}
	read, messages, err := o.prepare(cmd, file, c.QueueURL)
	if err != nil {
		return err
	}

	report := sendReport{Queue: c.QueueURL, DryRun: o.dryRun}
	errs := make([]error, len(messages))
	if !o.dryRun {
		status := newStatus(cmd.ErrOrStderr())
		errs = sqsapi.Send(ctx, sqs.NewFromConfig(cfg), c.QueueURL, messages, func(sent int) {
			status.progress(fmt.Sprintf("%d of %d sent", sent, len(messages)))
		})
		status.clear()
	}
	var failure error
	for i, m := range messages {
		entry := sentMessage{Origin: read[i].Origin, ID: m.Attributes[dedup.IDAttribute].StringValue, Group: m.Group}
		if errs[i] != nil {
			entry.Error = errs[i].Error()
			if failure == nil || errors.Is(failure, sqsapi.ErrHeldBack) {
				failure = errs[i]
			}
		} else if !o.dryRun {
			report.Sent++
		}
		report.Messages = append(report.Messages, entry)
	}
	if failure != nil {
		failure = fmt.Errorf("%d of %d messages were not confirmed: %w", len(messages)-report.Sent, len(messages), failure)
	}
	if o.json {
		return errors.Join(failure, printJSON(cmd.OutOrStdout(), report))
	}
	report.print(cmd.OutOrStdout())
	return failure
}

func (o *sendOptions) prepare(cmd *cobra.Command, file, queueURL string) (read []msgfile.Message, messages []sqsapi.Message, err error) {
	fifo := sqsapi.IsFIFO(queueURL)
	if o.labels.DeduplicationField != "" && !fifo {
		return nil, nil, errors.New("--deduplication-field needs a FIFO queue; see --id-field")
	}
	if file == "-" {
		file = "standard input"
		read, err = readInterruptibly(cmd.Context(), cmd.InOrStdin())
	} else {
		read, err = msgfile.ReadFile(file)
	}
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(read, func(m msgfile.Message) bool { return m.GroupID == "" }); i >= 0 && fifo && o.labels.Group+o.labels.GroupField == "" {
		return nil, nil, fmt.Errorf("%s: %s: a message for a FIFO queue needs a group; give --group or --group-field", file, read[i].Origin)
	}
	messages, err = msgfile.Prepare(read, queueURL, o.labels)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file, err)
	}
	return read, messages, nil
}

func (r sendReport) print(w io.Writer) {
	var rows [][]string
	if r.DryRun {
		for _, m := range r.Messages {
			rows = append(rows, []string{m.Origin, m.ID, m.Group})
		}
		printTable(w, []string{"FROM", "ID", "GROUP"}, rows)
		fmt.Fprintf(w, "\nWould send %d to %s\n", len(rows), r.Queue)
		return
	}
	fmt.Fprintf(w, "Sent %d of %d to %s\n", r.Sent, len(r.Messages), r.Queue)
	// A run of messages with one error takes one row.
	for start, end := 0, 0; start < len(r.Messages); start = end {
		m := r.Messages[start]
		for end < len(r.Messages) && r.Messages[end].Error == m.Error {
			end++
		}
		if m.Error != "" {
			rows = append(rows, []string{m.Origin, r.Messages[end-1].Origin, m.Error})
		}
	}
	if len(rows) > 0 {
		fmt.Fprint(w, "\nNot confirmed:\n")
		printTable(w, []string{"FROM", "TO", "ERROR"}, rows)
		fmt.Fprint(w, "\nSome of these may have arrived. The same command on the unchanged file sends all again under the same ids.\n")
	}
}

// refuseEmpty catches an unset shell variable, which would otherwise turn a flag off without a word.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flag(name); f.Changed && (f.Value.String() == "" || f.Value.String() == "[]") {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}
