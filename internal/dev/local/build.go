package local

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

// Build compiles the Go function in dir, within whichever module holds it, into the
// absolute directory outDir, and returns the binary's path. The flags are for go build.
func Build(ctx context.Context, dir, outDir string, flags ...string) (string, error) {
	if info, err := os.Stat(dir); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s is a file; name the directory of the function's main package", dir)
	}
	binary := filepath.Join(outDir, "bootstrap")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	name, err := runGo(ctx, dir, "list", "-find", "-buildvcs=false", "-f", "{{.Name}}", ".")
	if err != nil {
		return "", err
	}
	if name != "main" {
		return "", fmt.Errorf("%s holds package %s; a function is a package main that calls lambda.Start", dir, name)
	}
	if _, err := runGo(ctx, dir, slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{"."})...); err != nil {
		return "", err
	}
	return binary, nil
}

func runGo(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	// People who deploy to Lambda often have GOOS and GOARCH set for it.
	cmd.Env = append(os.Environ(), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	// An interrupt, unlike the default kill, lets go remove its temporary files.
	cmd.Cancel = func() error {
		if cmd.Process.Signal(os.Interrupt) != nil {
			return cmd.Process.Kill()
		}
		return nil
	}
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil && stderr.Len() > 0:
		return "", fmt.Errorf("%s does not build:\n%s", dir, bytes.TrimSpace(stderr.Bytes()))
	case err != nil:
		return "", fmt.Errorf("build %s: %w", dir, err)
	}
	return string(bytes.TrimSpace(out)), nil
}
