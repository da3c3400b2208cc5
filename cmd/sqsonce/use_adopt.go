package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

// prepare completes the target from the saved file, and says what it took.
func (t *target) prepare(cmd *cobra.Command) error {
	if cmd.HasSubCommands() {
		return nil // it only prints help
	}
	if t.function != "" && t.stack != "" {
		return errors.New("give either --function or --stack, not both")
	}
	t.notes = cmd.ErrOrStderr()
	t.changes = cmd.Flag("yes") != nil
	taken, err := t.adoptSaved(cmd)
	if taken != "" {
		t.note("Using %s, from %s.", taken, savedFile)
	}
	return err
}

// note tells the user something beside a command's output.
func (t *target) note(format string, args ...any) {
	if t.notes != nil {
		fmt.Fprintln(t.notes, terminal.Printable(fmt.Sprintf(format, args...)))
	}
}

// adoptSaved fills in the flags that were not given, and returns those that the command has.
func (t *target) adoptSaved(cmd *cobra.Command) (taken string, err error) {
	saved, err := readSaved()
	if saved == nil {
		return "", err
	}
	if t.name() != "" && t.name() != saved.name() {
		t.note("Not using %s, which is for %s.", savedFile, cmp.Or(saved.name(), "no function or stack"))
		return "", nil
	}
	unfit := saved.unfitFor(t, cmd.Name() == "use")
	var adopted, left []setting
	fromFile := saved.settings()
	for i, s := range t.settings() {
		if *s.value != "" || cmd.Flag(s.name) == nil {
			continue
		}
		// An unset shell variable must not turn a command on the saved target.
		if err := refuseEmpty(cmd, s.name); err != nil {
			return "", err
		}
		if slices.Contains(unfit, s.name) {
			left = append(left, fromFile[i])
			continue
		}
		*s.value = *fromFile[i].value
		adopted = append(adopted, s)
	}
	if flags := asFlags(left); flags != "" {
		t.note("Not using %s, which %s has for another target.", flags, savedFile)
	}
	return asFlags(adopted), nil
}

// unfitFor names the settings of t, a saved target, that do not go with a command's
// flags. If the flags are being added to the file, one that fills a gap displaces nothing.
func (t *target) unfitFor(given *target, adding bool) (names []string) {
	if t.isElsewhere(given) {
		return []string{"queue", "dlq", "table", "layout"}
	}
	replaces := func(flag, saved string) bool { return flag != "" && flag != saved && (saved != "" || !adding) }
	if replaces(given.table, t.table) {
		names = append(names, "layout")
	}
	if replaces(given.queue, t.queue) {
		names = append(names, "dlq")
	}
	return names
}

// isElsewhere reports whether a command's flags lead away from where t, a saved target,
// has its resources. What is saved counts as a flag, and so overrides the environment.
func (t *target) isElsewhere(given *target) bool {
	moved := func(flag, saved, variable, fallback string) bool {
		return cmp.Or(flag, saved, os.Getenv(variable), fallback) != cmp.Or(saved, fallback)
	}
	oneOfAStack := t.stack != "" && t.consumer != ""
	return t.region != "" && given.region != "" && given.region != t.region ||
		moved(given.profile, t.profile, "AWS_PROFILE", "default") ||
		moved(given.endpoint, t.endpoint, "AWS_ENDPOINT_URL", "") ||
		oneOfAStack && (given.wholeStack || given.consumer != "" && foldName(given.consumer) != foldName(t.consumer))
}
