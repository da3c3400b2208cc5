package scaffold

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

const (
	module       = "github.com/sqsonce/sqsonce"
	configModule = "github.com/aws/aws-sdk-go-v2/config"
)

// A library is the copy of sqsonce that a project builds against. The project takes
// its versions and checksums, so it needs no download that the library did not.
type library struct {
	Version          string
	Clone            string   // the directory that replaces Version, if any
	Direct, Indirect []string // "path version"
	Sums             string   // the project's go.sum
}

// findLibrary chooses the given clone, or else the version at which this command
// was installed, or else a clone that it can find. The project imports
// sourcePackage, which is under dedup.
func findLibrary(ctx context.Context, clone, sourcePackage string) (library, error) {
	// A build in a clone can have a version too, but only a download has a checksum.
	build, ok := debug.ReadBuildInfo()
	if clone == "" && ok && build.Main.Path == module && build.Main.Sum != "" {
		return installedLibrary(ctx, build.Main, sourcePackage)
	}
	dir, err := findClone(clone)
	if err != nil {
		return library{}, err
	}
	l, err := readLibrary(ctx, dir, sourcePackage)
	if err != nil {
		return library{}, err
	}
	l.Version = "v0.0.0"
	l.Clone = dir
	return l, nil
}

// installedLibrary reads the installed version from the module cache. Go
// downloads it again only if the cache has lost it.
func installedLibrary(ctx context.Context, installed debug.Module, sourcePackage string) (library, error) {
	// An empty module keeps the replacements of any module around us from applying.
	empty, err := os.MkdirTemp("", "sqsonce-init-")
	if err != nil {
		return library{}, err
	}
	defer os.RemoveAll(empty)
	// With the binary's checksum in go.sum, Go verifies the download against it.
	sum := fmt.Sprintf("%s %s %s\n", module, installed.Version, installed.Sum)
	err = write(empty, map[string][]byte{"go.mod": []byte("module empty\n"), "go.sum": []byte(sum)})
	if err != nil {
		return library{}, err
	}

	// The public checksum database does not know a module that is not published.
	out, err := runGo(ctx, empty, []string{"GONOSUMDB=" + module}, "mod", "download", "-json", module+"@"+installed.Version)
	var download struct{ Dir, GoModSum, Error string }
	jsonErr := json.Unmarshal(out, &download)
	if download.Error != "" {
		err = errors.New(download.Error)
	}
	if err != nil {
		return library{}, fmt.Errorf("cannot get sqsonce %s, which the project must require; let Go reach its git URL, or give --clone DIR: %w", installed.Version, err)
	}
	if jsonErr != nil {
		return library{}, fmt.Errorf("read the output of go mod download: %w", jsonErr)
	}

	l, err := readLibrary(ctx, download.Dir, sourcePackage)
	if err != nil {
		return library{}, err
	}
	l.Version = installed.Version
	sums := slices.Collect(strings.Lines(l.Sums))
	sums = append(sums, sum, fmt.Sprintf("%s %s/go.mod %s\n", module, installed.Version, download.GoModSum))
	slices.Sort(sums)
	l.Sums = strings.Join(sums, "")
	return l, nil
}

// readLibrary finds the modules that a project needs from the source in dir, and
// their checksums. It leaves out those that only the command and the checks need.
func readLibrary(ctx context.Context, dir, sourcePackage string) (library, error) {
	out, err := runGo(ctx, dir, nil, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}{{end}}{{end}}",
		configModule, "./dedup/deduptest", "./dedup/dynamostore", "./dedup/"+sourcePackage)
	if err != nil {
		return library{}, fmt.Errorf("list the modules that %s needs: %w", dir, err)
	}
	needed := slices.Compact(slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(out)), "\n")))
	var l library
	for _, line := range needed {
		if strings.HasPrefix(line, configModule+" ") {
			l.Direct = append(l.Direct, line)
		} else if line != "" {
			l.Indirect = append(l.Indirect, line)
		}
	}

	sums, err := os.ReadFile(filepath.Join(dir, "go.sum"))
	if err != nil {
		return library{}, err
	}
	for line := range strings.Lines(string(sums)) {
		// A line is "path version checksum" or "path version/go.mod checksum".
		fields := strings.Fields(line)
		if len(fields) == 3 && slices.Contains(needed, fields[0]+" "+strings.TrimSuffix(fields[1], "/go.mod")) {
			l.Sums += line
		}
	}
	return l, nil
}

// runGo runs the go command in dir, with env added to the environment. It returns
// the standard output even if the command fails.
func runGo(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(os.Environ(), []string{"GOWORK=off"}, env)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return out, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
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
	return err == nil && modfile.ModulePath(mod) == module
}
