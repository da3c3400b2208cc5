package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/internal/dev/chaos"
	"github.com/sqsonce/sqsonce/internal/dev/emulator"
	"github.com/sqsonce/sqsonce/internal/dev/local"
	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

type devOptions struct {
	local.Config
	messages, seed, groupField string
	dataKeys                   []string
	verbose, chaos             bool
	chaosSeed                  uint64
}

func devCommand() *cobra.Command {
	var o devOptions
	cmd := &cobra.Command{
		Use:   "dev FUNCTION_DIR",
		Short: "Run a Go Lambda function behind a local SQS queue",
		Long: `Build the Go Lambda function in FUNCTION_DIR and run it behind a local SQS queue,
with Lambda's rules for batches, timeouts and partial failures. It needs no Docker
and no AWS account, and the function need not use the sqsonce library.

With --messages, send the file, wait until the queue is empty and print a summary.
Without it, show how to send messages and run until Ctrl-C.

With --chaos, kill workers in the middle of batches, and drop, throttle and cancel
their calls to AWS. A safe function ends with the same data as it does without.

The function is given DEDUP_TABLE and DATA_TABLE (by default with the key "id"),
DLQ_URL, AWS_ENDPOINT_URL, a region, dummy credentials and what you pass with --env.
It does not see your environment or your AWS profile. Every run starts with new
queues and tables, and deletes them when it ends.`,
		Example: `  sqsonce dev functions/inventory --messages events/inventory.jsonl --seed events/inventory.seed.jsonl
  sqsonce dev functions/ledger --messages events/ledger.jsonl --fifo --group-field account
  sqsonce dev functions/payments --env PAYMENT_URL=http://localhost:8080/charges`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("dev takes one argument, the function's directory; see sqsonce dev --help")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// To local.Config a zero means the default, which is not what someone who types 0 is asking for.
			for _, name := range []string{"workers", "batch-size", "timeout", "visibility", "max-receives"} {
				if f := cmd.Flag(name); f.Changed && (f.Value.String() == "0" || f.Value.String() == "0s") {
					return fmt.Errorf("--%s must be more than 0", name)
				}
			}
			switch seeded := cmd.Flag("chaos-seed").Changed; {
			case seeded && !o.chaos:
				return errors.New("--chaos-seed needs --chaos")
			case o.chaos:
				if !seeded {
					o.chaosSeed = rand.Uint64N(1e9)
				}
				o.Chaos = chaos.New(chaos.Config{Seed: o.chaosSeed})
			}
			if len(o.dataKeys) > 2 || slices.Contains(o.dataKeys, "") {
				return errors.New("--data-keys takes a partition key and at most one sort key, such as PK,SK")
			}
			if len(o.dataKeys) > 0 {
				o.DataKeys.Partition = o.dataKeys[0]
			}
			if len(o.dataKeys) > 1 {
				o.DataKeys.Sort = o.dataKeys[1]
			}
			return o.run(cmd, args[0])
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&o.messages, "messages", "m", "", "send the messages in `FILE`: JSON Lines, a JSON array or a saved SQS event; - is standard input")
	f.StringVar(&o.seed, "seed", "", "first put the plain JSON items in `FILE` into DATA_TABLE")
	f.StringVar(&o.Layout, "layout", "", "create DEDUP_TABLE with this `LAYOUT`, and set DEDUP_LAYOUT; such as key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD")
	f.BoolVar(&o.OneTable, "one-table", false, "with --layout, make DATA_TABLE the same table as DEDUP_TABLE")
	f.StringSliceVar(&o.dataKeys, "data-keys", nil, "the `NAMES` of DATA_TABLE's partition key and any sort key, such as PK,SK (default: id)")
	f.StringArrayVarP(&o.Env, "env", "e", nil, "give the function a setting, as `KEY=VALUE`; repeatable")
	f.BoolVar(&o.FIFO, "fifo", false, "use a FIFO queue; messages without a group share one")
	f.StringVar(&o.groupField, "group-field", "", "with --fifo, take each message's group from this `FIELD` of its body, such as detail.account")
	f.IntVar(&o.Workers, "workers", local.DefaultWorkers, "number of function processes")
	f.IntVar(&o.BatchSize, "batch-size", local.DefaultBatchSize, "most messages in one invocation")
	f.DurationVar(&o.Timeout, "timeout", local.DefaultTimeout, "the function's timeout")
	f.DurationVar(&o.Visibility, "visibility", 0, "the queue's visibility timeout (default: the function's timeout plus 1s)")
	f.IntVar(&o.MaxReceives, "max-receives", local.DefaultMaxReceives, "receives before SQS dead-letters a message")
	f.StringVar(&o.Endpoint, "endpoint", "", "use the emulator at `URL`, such as LocalStack or MiniStack, instead of the embedded one")
	f.BoolVar(&o.chaos, "chaos", false, "kill workers, and inject faults into their calls to AWS")
	f.Uint64Var(&o.chaosSeed, "chaos-seed", 0, "with --chaos, choose the faults by seed `N` (default: random)")
	f.BoolVarP(&o.verbose, "verbose", "v", false, "show the function's output (always shown without --messages)")
	return cmd
}

func (o devOptions) run(cmd *cobra.Command, dir string) (err error) {
	ctx := cmd.Context()
	status := newStatus(cmd.ErrOrStderr())
	if err := o.Validate(); err != nil {
		return err
	}
	messages, err := o.readMessages(ctx, cmd.InOrStdin())
	if err != nil {
		return err
	}
	if o.seed != "" {
		o.Seed, err = o.ReadSeed(o.seed)
		if err != nil {
			return err
		}
	}
	o.Dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	o.Name = filepath.Base(o.Dir)

	outDir, err := os.MkdirTemp("", "sqsonce-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(outDir)
	status.println("Building " + terminal.Printable(dir))
	binary, err := local.Build(ctx, dir, outDir)
	if err != nil {
		return err
	}
	o.Command = []string{binary}

	if o.Endpoint == "" {
		var stop func()
		o.Endpoint, stop = emulator.StartWithFIFOAttributes()
		defer stop()
	}
	if o.verbose || messages == nil {
		o.Log = status.println
	}
	runner, err := local.Start(ctx, o.Config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()

	if messages == nil {
		status.println(o.instructions(runner.Resources))
		err = runner.Wait(ctx)
		if ctx.Err() != nil {
			err = nil // Ctrl-C is how this mode is meant to end
		}
	} else {
		err = o.feed(ctx, runner, messages, status)
	}
	return errors.Join(err, summarize(ctx, runner, cmd.OutOrStdout()))
}

// readMessages returns nil if there is no file to read.
func (o devOptions) readMessages(ctx context.Context, stdin io.Reader) (messages []msgfile.Message, err error) {
	if o.groupField != "" && (!o.FIFO || o.messages == "") {
		return nil, errors.New("--group-field needs --fifo and --messages")
	}
	switch o.messages {
	case "":
		return nil, nil
	case "-":
		messages, err = readInterruptibly(ctx, stdin)
	default:
		messages, err = msgfile.ReadFile(o.messages)
	}
	if err == nil && o.groupField != "" {
		if err := msgfile.GroupBy(messages, o.groupField); err != nil {
			return nil, fmt.Errorf("%s: %w", o.messages, err)
		}
	}
	return messages, err
}

// readInterruptibly lets Ctrl-C end a read that is waiting on the terminal.
func readInterruptibly(ctx context.Context, stdin io.Reader) ([]msgfile.Message, error) {
	var messages []msgfile.Message
	done := make(chan error, 1)
	go func() {
		var err error
		messages, err = msgfile.Read(stdin)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("standard input: %w", err)
		}
		return messages, nil
	}
}

func (o devOptions) feed(ctx context.Context, runner *local.Runner, messages []msgfile.Message, status *status) error {
	defer status.clear()
	status.println(fmt.Sprintf("Sending %d messages", len(messages)))
	if err := runner.Send(ctx, messages); err != nil {
		return err
	}
	told := o.verbose
	return runner.Drain(ctx, func(left int) {
		s := runner.Stats()
		if s.Returned > 0 && !told {
			told = true
			status.println("Some messages are waiting for a retry; --verbose shows why")
		}
		status.progress(fmt.Sprintf("%d acknowledged, %d in the queue, %d returned for a retry", s.Acknowledged, left, s.Returned))
	})
}

func summarize(ctx context.Context, runner *local.Runner, w io.Writer) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	summary, err := runner.Finish(ctx)
	if err != nil {
		return fmt.Errorf("gather the summary: %w", err)
	}
	fmt.Fprintln(w)
	summary.Print(w)
	return nil
}

func (o devOptions) instructions(r local.Resources) string {
	fifo := ""
	if o.FIFO {
		fifo = " --group a-1"
	}
	return fmt.Sprintf(`
  endpoint     %[1]s
  queue        %[2]s
  DLQ_URL      %[3]s
  DEDUP_TABLE  %[4]s
  DATA_TABLE   %[5]s

Send messages from another terminal:

  export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-east-1 AWS_ENDPOINT_URL=%[1]s
  sqsonce send messages.jsonl --queue %[2]s%[6]s

The other commands work there too, as does aws sqs send-message with --endpoint-url.

Waiting for messages. Ctrl-C stops, and prints a summary.`, o.Endpoint, r.QueueURL, r.DLQURL, r.DedupTable, r.DataTable, fifo)
}
