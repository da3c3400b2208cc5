package main

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
)

type discardOptions struct {
	dlqOptions
	removal
}

func dlqDiscardCommand() *cobra.Command {
	var o discardOptions
	cmd := &cobra.Command{
		Use:   "discard (--id ID | --reason REASON | --contains TEXT)",
		Short: "Delete dead letters that must never run, after saving a copy",
		Long: `Delete the dead letters that the filters select. Their records are left as they are.
It refuses if an --id matches no letter, or if a letter came from a queue other than
the consumer's; name only --dlq to discard those.

` + dlqSaveHelp + "\n\n" + dlqConsumerHelp,
		Example: `  sqsonce dlq discard --stack shop --consumer payments --reason unreadable --save junk.json`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.dlqOptions.addFlags(cmd)
	o.removal.addFlags(cmd)
	cmd.Flags().IntVar(&o.limit, "limit", 0, "read at most `N` messages, matching or not (default: all)")
	return cmd
}

func (o *discardOptions) run(cmd *cobra.Command) error {
	if len(o.filter.IDs)+len(o.filter.Reasons)+len(o.filter.Contains) == 0 {
		return errors.New("say which letters to discard, with --id, --reason or --contains")
	}
	cfg, c, err := o.open(cmd)
	if err != nil {
		return err
	}
	client := sqs.NewFromConfig(cfg)
	listing, err := o.matching(cmd, client, c)
	if err != nil {
		return err
	}
	printListing(cmd.ErrOrStderr(), listing)
	letters := listing.Letters()
	for _, l := range letters {
		if source, err := arn.Parse(l.Source); err == nil && source.Service == "sqs" && c.QueueURL != "" && source.Resource != path.Base(c.QueueURL) {
			return fmt.Errorf("letter %s came from another queue, %s; narrow the filters, or name only --dlq", l.ID, source.Resource)
		}
	}
	question := fmt.Sprintf("Discard these %d from %s? They will never run.", len(letters), c.DLQURL)
	if err := o.confirmAndSave(cmd, question, listing); err != nil {
		return err
	}
	if err := dlq.Discard(cmd.Context(), client, c.DLQURL, letters); err != nil {
		return err
	}
	if o.json {
		return printJSON(cmd.OutOrStdout(), map[string]any{"discarded": len(letters), "saved": o.file, "complete": listing.Complete})
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Discarded", len(letters))
	return nil
}

// matching lists the letters that the filters select. If it succeeds, there is at
// least one, and one for each id that was given.
func (o *dlqOptions) matching(cmd *cobra.Command, client dlq.Client, c consumer) (dlq.Listing, error) {
	listing, err := dlq.List(cmd.Context(), client, dlq.ListConfig{Queue: c.DLQURL, Filter: o.filter, Limit: o.limit})
	if err != nil {
		return listing, err
	}
	lacking := listing.Lacking(o.filter.IDs)
	if len(listing.Reasons) > 0 && len(lacking) == 0 {
		return listing, nil
	}
	var why strings.Builder
	fmt.Fprintf(&why, "none of the %d dead letters that were read matches", listing.Seen)
	if len(lacking) > 0 {
		fmt.Fprint(&why, " --id ", strings.Join(lacking, " or "))
	}
	fmt.Fprintln(&why)
	printUnowned(&why, listing.Unowned)
	printCoverage(&why, listing.Coverage)
	return listing, errors.New(strings.TrimSpace(why.String()))
}
