//go:build stack

package infra_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
	"github.com/sqsonce/sqsonce/internal/awsclient"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

// A site is where the suite deploys: an AWS account, or an emulator of one. The program
// in infra/throwaway has checked the account, and removes each stack that is named after the run.
type site struct {
	pace
	cfg         aws.Config
	emulated    bool
	run, bucket string
	sam         string
	samConfig   string // an empty one, since the user's own could name another account
}

// A pace says how long the suite waits.
type pace struct {
	lag      time.Duration // for a count, a log or a new rule to catch up
	patience time.Duration // for something that must happen
	interval time.Duration // between two looks
	longPoll int32         // seconds, before a queue counts as having no more messages
}

var (
	// SQS's counts can take a minute to agree. A mapping can take minutes to start, and a
	// batch that Lambda throttles stays hidden for the visibility timeout.
	awsPace = pace{lag: 75 * time.Second, patience: 15 * time.Minute, interval: 3 * time.Second, longPoll: 20}
	// This patience is less than the visibility timeout, so retries must be brought forward.
	emulatorPace = pace{lag: 100 * time.Millisecond, patience: 2 * time.Minute, interval: 150 * time.Millisecond}
)

func findSite(t *testing.T) site {
	s := site{
		pace: awsPace, run: os.Getenv("SQSONCE_TEST_RUN"), bucket: os.Getenv("SQSONCE_TEST_BUCKET"),
		sam: suite.Must(filepath.Abs("../.tools/sam/bin/sam"))(t), samConfig: writeFile(t, "samconfig.toml", "version = 0.1\n"),
	}
	if s.run == "" || s.bucket == "" {
		t.Fatal("this suite deploys stacks; run it with make test-stack or make test-aws")
	}
	s.cfg = awsclient.Whole(suite.Must(config.LoadDefaultConfig(context.Background(), config.WithRetryMaxAttempts(10)))(t))
	if endpoint := os.Getenv(awstest.EndpointVariable); endpoint != "" {
		if endpoint != aws.ToString(s.cfg.BaseEndpoint) {
			t.Fatalf("%s names an emulator, and AWS_ENDPOINT_URL does not", awstest.EndpointVariable)
		}
		s.emulated, s.pace = true, emulatorPace
	}
	return s
}

// onlyEmulated returns a step that, on AWS, only says that it was left out.
func (s site) onlyEmulated(name string, step func(*testing.T)) func(*testing.T) {
	if s.emulated {
		return step
	}
	return func(t *testing.T) { t.Logf("left out on AWS: %s", name) }
}

// samDeploy deploys the template in dir, and returns the stack's outputs.
func (s site) samDeploy(t *testing.T, dir, name string, parameters ...string) map[string]string {
	t.Helper()
	run(t, dir, nil, slices.Concat([]string{
		s.sam, "deploy", "--stack-name", name, "--s3-bucket", s.bucket, "--config-file", s.samConfig, "--capabilities", "CAPABILITY_IAM",
		"--parameter-overrides", "Architecture=" + architecture(),
	}, parameters)...)
	return outputs(t, s.cfg, name)
}

// architecture is this machine's, on which an emulator runs the binaries.
func architecture() string { return strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1) }

func buildFunction(t *testing.T, dir, binary string) {
	t.Helper()
	run(t, dir, []string{"GOOS=linux", "CGO_ENABLED=0"}, "go", "build", "-tags=lambda.norpc", "-ldflags=-s", "-o", binary)
}

// await calls check until it finds nothing wrong.
func (p pace) await(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(p.patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s, %v", p.patience, err)
		}
		time.Sleep(p.interval)
	}
}
