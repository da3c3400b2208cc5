package awstest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/sqsonce/sqsonce/internal/awsclient"
)

// The emulator runs as a child process, and this package must never import it.
// A user's go mod tidy records what the tests of our packages import, so an
// import here would put the emulator and its dependencies into their go.sum.
const serveCommand = "github.com/sqsonce/sqsonce/internal/dev/awstest/serve"

// The directory and the environment are read before any test can change them.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
)

var sharedEmulator = sync.OnceValues(startEmulator)

// Emulator returns the URL of the emulator that all tests in this process share.
// The first call starts it, and it ends with this process. Tests use [Config];
// this is for examples, which have no [testing.TB].
func Emulator() (url string, err error) {
	return sharedEmulator()
}

// ConfigAt points SDK clients at url, with dummy credentials. It reads nothing
// from the environment, so its clients cannot reach AWS.
func ConfigAt(url string) aws.Config {
	return awsclient.Whole(aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: aws.String(url),
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
}

// libraryDir finds the main module, as an adapter's own module does not require the emulator.
func libraryDir() (string, error) {
	cmd := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/sqsonce/sqsonce")
	cmd.Dir = startDir
	cmd.Env = startEnv
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("finding the library's directory: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

func startEmulator() (url string, err error) {
	dir, err := libraryDir()
	if err != nil {
		return "", err
	}
	// go run keeps the binary in the build cache, so it is linked only once.
	cmd := exec.Command("go", "run", serveCommand)
	cmd.Dir = dir
	cmd.Env = startEnv
	var stderr bytes.Buffer
	cmd.Stderr = &stderr

	// Nothing is written to this pipe. It closes when this process ends, even
	// by a kill, and the emulator then exits.
	if _, err := cmd.StdinPipe(); err != nil {
		return "", err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("starting the emulator: %w", err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		err = errors.Join(err, cmd.Wait())
		return "", fmt.Errorf("starting the emulator: %w\n%s", err, &stderr)
	}
	// Waiting also keeps the garbage collector from closing the pipes.
	go func() {
		err := cmd.Wait()
		fmt.Fprintf(os.Stderr, "awstest: the emulator ended early: %v\n%s", err, &stderr)
	}()
	return strings.TrimSpace(line), nil
}
