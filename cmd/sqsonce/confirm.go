package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

// confirm asks the question on standard error, unless yes is set. Any answer
// but yes is an error, and so is none.
func confirm(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", terminal.Printable(question))
	answer := make(chan string, 1)
	go func() { // a read cannot be cancelled, and Ctrl-C must not wait for it
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- line
	}()
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case line := <-answer:
		if word := strings.ToLower(strings.TrimSpace(line)); word == "y" || word == "yes" {
			return nil
		}
		if line == "" {
			fmt.Fprintln(cmd.ErrOrStderr())
			return errors.New("no answer, so nothing was changed; give --yes to act without being asked")
		}
		return errors.New("not confirmed, so nothing was changed")
	}
}
