package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"

	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

// An explanation is all that is known of a key. Its JSON is the command's output.
type explanation struct {
	Stories []*story `json:"stories"`
	Unseen  []string `json:"unseen"` // what could not be looked at
	Next    []advice `json:"next"`

	reach
	sharedLetters []dlq.Letter // of other keys, that hold several events and mention this one
}

// An advice is a sentence, and the commands that it introduces.
type advice struct {
	Say      string   `json:"say"`
	Commands []string `json:"commands,omitempty"`
}

func explainCommand() *cobra.Command {
	s := &keySearch{target: &target{}}
	cmd := &cobra.Command{
		Use:   "explain KEY...",
		Short: "Say what happened to a key, and what to run next",
		Long: `Tell a key's story from its record, its steps, its outbox and its dead letters, say
what could not be seen, and print the commands that repair it. Those ask before they
act. This changes nothing, though it hides dead letters while it reads them.

Give the key, with one argument for each part of a composite, or a record id. A router's
kind and the consumer's name may be left out: they are found from dead letters, or by
a scan of the table, which --max-scan bounds.

A dead letter belongs to the key if its record id or step id says so. One with no record
id is only a likely match, if the key is in its payload.`,
		Example: `  sqsonce explain --stack shop o-1
  sqsonce explain --queue orders --table records 'payments#o-1' --json`,
		Args:              recordKeyArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			e, err := s.run(cmd, args)
			if err != nil {
				return err
			}
			e.Next = e.advise(cmd)
			if s.json {
				return printJSON(cmd.OutOrStdout(), e)
			}
			e.print(cmd.OutOrStdout())
			return nil
		},
	}
	s.register(cmd)
	s.registerLayout(cmd)
	s.scan.register(cmd)
	cmd.Flags().UintVar(&s.limit, "limit", 5000, "read at most `N` messages of each dead-letter queue; 0 means all")
	return cmd
}

func (e explanation) print(w io.Writer) {
	line := func(indent, text string) { fmt.Fprintln(w, indent+terminal.Printable(text)) }
	if len(e.Stories) == 0 {
		fmt.Fprint(w, e.nothingFound()+"\n\n")
	}
	for _, s := range e.Stories {
		line("", s.title())
		for _, sentence := range s.Says {
			line("  ", sentence)
		}
		fmt.Fprintln(w)
	}
	if len(e.Unseen) > 0 {
		line("", "What could not be seen")
		for _, sentence := range e.Unseen {
			line("  ", sentence)
		}
		fmt.Fprintln(w)
	}
	line("", "What to do next")
	for _, a := range e.Next {
		line("  ", a.Say)
		for _, command := range a.Commands {
			line("    ", command)
		}
	}
}
