package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

func recordSendCommand(t *target) *cobra.Command {
	o := recordChange{target: t}
	cmd := &cobra.Command{
		Use:   "send KEY...",
		Short: "Send a committed record's outbox",
		Long: `Send the messages that a handler emitted, if its transaction committed but they
were never confirmed as sent, and then mark the record as done. They go under their
stored ids, so it is safe if some had arrived, or if this is run twice.

` + recordKeyHelp,
		Example: `  sqsonce record list --stack shop --state committed
  sqsonce record send --stack shop --consumer inventory o-1`,
		Args:              recordKeyArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.options.Retention <= 0 {
				return fmt.Errorf("--retention is %v; it must be positive", o.options.Retention)
			}
			return o.run(cmd, args, records.SendOutbox, "Send the outbox of %s?")
		},
	}
	cmd.Flags().DurationVar(&o.options.Retention, "retention", dedup.DefaultRetention, "keep the record this long from now")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask first")
	return cmd
}

// confirmOutbox shows the outbox and asks. If it may be sent, it returns the sender.
func (o recordChange) confirmOutbox(cmd *cobra.Command, shown records.Entry, question string) (dedup.Sender, error) {
	messages, err := shown.Unsent()
	if err != nil {
		return nil, err
	}
	cfg, err := o.config(cmd.Context())
	if err != nil {
		return nil, err
	}
	rows := make([][]string, len(messages))
	for i, m := range messages {
		rows[i] = []string{m.ID, strconv.Itoa(len(m.Body)), m.Queue}
	}
	fmt.Fprintln(cmd.ErrOrStderr())
	printTable(cmd.ErrOrStderr(), []string{"ID", "BYTES", "QUEUE"}, rows)
	if err := confirm(cmd, o.yes, question); err != nil {
		return nil, err
	}
	return sqsqueue.NewProducer(cfg), nil
}
