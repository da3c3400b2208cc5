package scaffold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const module = "github.com/sqsonce/sqsonce"

// A library is the clone that a project builds against. The project takes its
// versions and checksums, so it needs no download that the clone did not.
type library struct {
	Clone, Sums      string
	Direct, Indirect []string // "path version"
}

func findLibrary(ctx context.Context, clone string) (l library, err error) {
	if l.Clone, err = findClone(clone); err != nil {
		return l, err
	}
	sums, err := os.ReadFile(filepath.Join(l.Clone, "go.sum"))
	if err != nil {
		return l, err
	}
	l.Sums = string(sums)

	const config = "github.com/aws/aws-sdk-go-v2/config"
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{end}}{{end}}",
		config, "./dedup/deduptest", "./dedup/dynamostore", "./dedup/sqsqueue")
	cmd.Dir, cmd.Stderr, cmd.Env = l.Clone, &stderr, append(os.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return l, ctx.Err()
	} else if err != nil {
		return l, fmt.Errorf("list the modules that %s needs: %w\n%s", l.Clone, err, bytes.TrimSpace(stderr.Bytes()))
	}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(out)), "\n"))) {
		if strings.HasPrefix(line, config+" ") {
			l.Direct = append(l.Direct, line)
		} else if line != "" {
			l.Indirect = append(l.Indirect, line)
		}
	}
	return l, nil
}

func findClone(given string) (string, error) {
	if given != "" {
		if !isClone(given) {
			return "", fmt.Errorf("--clone %s is not a clone of sqsonce: it has no go.mod for %s", given, module)
		}
		return filepath.Abs(given)
	}
	// The compiler recorded where this file was, unless it was given -trimpath.
	_, source, _, _ := runtime.Caller(0)
	here, _ := os.Getwd()
	for _, dir := range []string{filepath.Dir(source), here} {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if isClone(dir) {
				return dir, nil
			}
		}
	}
	return "", errors.New("cannot find your clone of sqsonce, which the project's go.mod must point at; give --clone DIR")
}

func isClone(dir string) bool {
	mod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && regexp.MustCompile(`(?m)^module `+regexp.QuoteMeta(module)+`\s*$`).Match(mod)
}
