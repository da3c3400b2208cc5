//go:build releases

package releases

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	firstRelease = "0e09791"
	repository   = "../.."
	probePackage = "proof/releases/probe"
)

// A release is a folder that holds the built functions.
type release struct{ name, dir string }

var first, current release

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sqsonce-releases-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = buildBoth(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		_ = os.RemoveAll(dir)
		os.Exit(1)
	}
	m.Run()
}

func buildBoth(dir string) error {
	first = release{"first", filepath.Join(dir, "first")}
	current = release{"current", filepath.Join(dir, "current")}
	source := filepath.Join(dir, "source")
	if err := exportFirstRelease(source); err != nil {
		return err
	}
	built := make(chan error)
	go func() { built <- first.build(source) }()
	currentErr := current.build(repository)
	if err := <-built; err != nil {
		return err
	}
	return currentErr
}

// exportFirstRelease writes that release's files to dir, and adds the probe.
func exportFirstRelease(dir string) error {
	archive := dir + ".tar"
	if err := run(repository, "git", "archive", "--output", archive, firstRelease); err != nil {
		return fmt.Errorf("this test needs git, and a clone whose history holds commit %s (in a shallow one, run git fetch --unshallow): %w", firstRelease, err)
	}
	if err := os.CopyFS(filepath.Join(dir, probePackage), os.DirFS("probe")); err != nil {
		return err
	}
	return run(dir, "tar", "-xf", archive)
}

func (r release) build(source string) error {
	return run(source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", r.dir+string(filepath.Separator),
		"./functions/ledger", "./functions/inventory", "./functions/payments", "./"+probePackage)
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s, in %s: %w\n%s", cmd, dir, err, output)
	}
	return nil
}
