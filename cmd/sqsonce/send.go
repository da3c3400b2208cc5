package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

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
		Long: `Send the messages in FILE; - is standard input. The file is UTF-8, or UTF-16 with a
byte-order mark, and at most 256 MiB. All of it is checked before anything is sent.
It may hold:

  JSON Lines               each line is a body, byte for byte
  a JSON array             each element is a body
  pretty-printed objects   each object is a body
  a saved Lambda event     {"Records":[{"eventSource":"aws:sqs","body":"..."}]}
  the output of aws sqs receive-message, or of sqsonce dlq list --json

Saved messages keep their attributes and group. An object that has members of its own
beside "Records" or "Messages" is a body like any other. Dead letters are sent oldest
first, and are not deleted from their queue; for a stream's, use sqsonce dlq redrive.

A FIELD is a path, as in dedup.Field: a.b is b inside a, and a\.b is the member "a.b".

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
	// Most of the heap is the file's text, which the collector need not scan and should not double.
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	job, err := o.prepare(cmd, file, c.QueueURL)
	if err != nil {
		return err
	}
	if !o.dryRun {
		status := newStatus(cmd.ErrOrStderr())
		job.send(ctx, sqs.NewFromConfig(cfg), func(sent int) {
			status.progress(fmt.Sprintf("%d of %d sent", sent, len(job.errs)))
		})
		status.clear()
	}
	if o.json {
		return errors.Join(job.failure(), job.writeJSON(cmd.OutOrStdout()))
	}
	job.print(cmd.OutOrStdout())
	return job.failure()
}

func (o *sendOptions) prepare(cmd *cobra.Command, name, queueURL string) (*sendJob, error) {
	if o.labels.DeduplicationField != "" && !sqsapi.IsFIFO(queueURL) {
		return nil, errors.New("--deduplication-field needs a FIFO queue; see --id-field")
	}
	file, err := loadMessages(cmd.Context(), name, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	messages, err := file.Prepare(queueURL, o.labels)
	if errors.Is(err, msgfile.ErrNoGroup) {
		err = fmt.Errorf("%w; give --group or --group-field", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", inputName(name), err)
	}
	job := &sendJob{queue: queueURL, dryRun: o.dryRun, messages: messages, errs: make([]error, file.Len())}
	return job, nil
}

// loadMessages reads a message file, where - is standard input. Ctrl-C ends a read that is waiting on the terminal.
func loadMessages(ctx context.Context, name string, stdin io.Reader) (*msgfile.File, error) {
	if name != "-" {
		file, err := msgfile.LoadFile(name)
		return file, withBodyHint(err)
	}
	var file *msgfile.File
	done := make(chan error, 1)
	go func() {
		var err error
		file, err = msgfile.Load(stdin)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("%s: %w", inputName(name), withBodyHint(err))
		}
		return file, nil
	}
}

// withBodyHint adds to a JSON syntax error how to give other bodies. It leaves any other error, or nil, as it is.
func withBodyHint(err error) error {
	if _, ok := errors.AsType[*json.SyntaxError](err); !ok {
		return err
	}
	const event = `{"Records":[{"eventSource":"aws:sqs","body":"..."}]}`
	return fmt.Errorf("%w; to give bodies that are not JSON, such as base64, put them in a saved Lambda event: %s", err, event)
}

func inputName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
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
