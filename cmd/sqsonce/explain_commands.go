package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

// onRecord returns a record command for an id.
func (a *adviser) onRecord(verb, id string, args ...string) string {
	var flags map[string]string
	if name, _, _ := strings.Cut(id, "#"); records.TypeOf(id) == records.Message && !a.owner.owns(name) {
		// Under a consumer of another name, the id would be taken for a key.
		flags = map[string]string{"stack": "", "function": "", "consumer": name, "table": a.owner.Table, "layout": a.owner.Layout}
	}
	return pasteable(a.cmd, "record "+verb, flags, append([]string{id}, args...)...)
}

// onLetters returns a dlq command for one letter.
func (a *adviser) onLetters(verb string, l dlq.Letter, flags map[string]string, args ...string) string {
	if flags == nil {
		flags = map[string]string{}
	}
	if a.cmd.Flag("stack").Value.String() != "" {
		flags["consumer"] = a.owner.Name
	}
	return pasteable(a.cmd, "dlq "+verb, flags, append([]string{"--id", l.ID}, args...)...)
}

// sendBack is onLetters for a command that needs a destination. One that is not known is
// left in capitals.
func (a *adviser) sendBack(verb string, l dlq.Letter, args ...string) string {
	flags := map[string]string{}
	switch {
	case l.Record != nil && l.Function == "":
		flags["function"] = ""
		flags["dlq"] = a.owner.DLQURL
		flags["to"] = "REPLAY_QUEUE"
	case l.Record == nil && a.owner.QueueURL == "":
		source, _ := arn.Parse(l.Source) // it is zero if the letter names none
		flags["queue"] = cmp.Or(source.Resource, "SOURCE_QUEUE")
		flags["dlq"] = a.owner.DLQURL
	}
	return a.onLetters(verb, l, flags, args...)
}

// pasteable returns a shell's line for another command, with those of cmd's target flags
// that were given and that it takes. overrides sets flags, or with "" leaves them out.
func pasteable(cmd *cobra.Command, path string, overrides map[string]string, args ...string) string {
	other, _, _ := cmd.Root().Find(strings.Fields(path)) // the paths are our own
	words := append(strings.Fields(other.CommandPath()), args...)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlagSet(other.LocalFlags())
	flags.AddFlagSet(other.InheritedFlags())
	flags.VisitAll(func(f *pflag.Flag) {
		value, overridden := overrides[f.Name]
		if given := cmd.PersistentFlags().Lookup(f.Name); !overridden && given != nil && given.Changed && f.Name != "json" {
			value = given.Value.String()
		}
		if value != "" {
			words = append(words, "--"+f.Name, value)
		}
	})
	for i, word := range words {
		words[i] = pasteableWord(word)
	}
	return strings.Join(words, " ")
}

// pasteableWord quotes a word for a shell. What a terminal must not be sent is written as bytes.
func pasteableWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	switch {
	case word != "" && strings.Trim(word, plain) == "":
		return word
	case terminal.Printable(word) == word:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(word) {
		fmt.Fprintf(&escaped, `\x%02x`, b)
	}
	return "$'" + escaped.String() + "'"
}
