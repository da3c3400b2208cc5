package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

const dlqSaveHelp = `It shows what it will do, and asks. It then saves a copy, in the form of dlq list --json,
to a new file that only you can read. If that fails, nothing is changed.`

// A removal is the consent and the copy that must come before letters are destroyed.
type removal struct {
	yes  bool
	file string
}

func (r *removal) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.file, "save", "", "save the copy as the new `FILE` (default: dead-letters-TIME-N.json, here)")
	cmd.Flags().BoolVarP(&r.yes, "yes", "y", false, "do not ask first")
}

// confirmAndSave returns nil once the user has agreed, and the copy is on disk.
func (r *removal) confirmAndSave(cmd *cobra.Command, question string, letters dlq.Listing) error {
	if err := refuseEmpty(cmd, "save"); err != nil {
		return err
	}
	if err := confirm(cmd, r.yes, question); err != nil {
		return err
	}
	if err := r.save(letters); err != nil {
		return fmt.Errorf("no copy could be saved, so nothing was changed: %w", err)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Saved a copy in", terminal.Printable(r.file))
	return nil
}

func (r *removal) save(letters dlq.Listing) error {
	f, err := r.create()
	if err != nil {
		return err
	}
	r.file = f.Name()
	if err := errors.Join(printJSON(f, letters), f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(r.file))
	}
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	folder, err := os.Open(filepath.Dir(r.file))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (r *removal) create() (*os.File, error) {
	if r.file == "" {
		return os.CreateTemp(".", "dead-letters-"+time.Now().UTC().Format("20060102T150405Z")+"-*.json")
	}
	return os.OpenFile(r.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}
