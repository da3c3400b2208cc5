package sqsqueue_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
)

var (
	allShapes = flag.Bool("all-shapes", false, "measure peak memory for every shape of event, and not only a quick few")
	rounds    = flag.Int("rounds", 1, "events of each shape to send to one process")
)

// The function is built apart from this test, so that neither the race detector
// nor the emulator counts towards its memory.
func TestFullEventsFitIn128MB(t *testing.T) {
	binary := buildFunction(t, "./testdata/function")
	for _, s := range shapes() {
		if !*allShapes && !slices.Contains([]string{"tiny S3 records", "S3 lookalike", "SNS attributes"}, s.name) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			w, metrics := startFunction(t, binary)
			count, start := 0, time.Now()
			for round := range *rounds {
				response, err := w.Invoke(t.Context(), s.event(fmt.Sprint("k", round), maxEvent))
				if err != nil || string(response) != `{"batchItemFailures":[]}` {
					t.Fatalf("response %.200s, %v", response, err)
				}
				var got struct{ Processed, DeadLettered, Duplicate, Ignored int }
				line := <-metrics
				if err := json.Unmarshal([]byte(line), &got); err != nil {
					t.Fatal(err)
				}
				if count = got.Processed; s.outcome == dedup.Rejected {
					count = got.DeadLettered
				}
				if count == 0 || count != got.Processed+got.DeadLettered+got.Duplicate+got.Ignored {
					t.Fatalf("got %+v, want all %s", got, s.outcome)
				}
			}
			peak := peakMB(t, w.PID())
			t.Logf("%d %s in each event; peak %d MB; %.1f s in all", count, s.outcome, peak, time.Since(start).Seconds())
			if peak >= 128 {
				t.Errorf("peak resident memory is %d MB", peak)
			}
		})
	}
}

func buildFunction(t *testing.T, dir string) (binary string) {
	t.Helper()
	binary = filepath.Join(t.TempDir(), "bootstrap")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

// startFunction also returns the function's metrics, one line for each invocation.
func startFunction(t *testing.T, binary string, env ...string) (*worker.Worker, <-chan string) {
	t.Helper()
	cfg, metrics := awstest.Config(t), make(chan string, 8)
	w, err := worker.Start(t.Context(), worker.Config{
		Command: []string{binary}, Timeout: 2 * time.Minute, Stdout: func(line string) { metrics <- line },
		Env: append([]string{
			"AWS_ENDPOINT_URL=" + *cfg.BaseEndpoint, "AWS_REGION=" + cfg.Region, "AWS_EC2_METADATA_DISABLED=true",
			"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_LAMBDA_FUNCTION_MEMORY_SIZE=128",
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
			"DEDUP_TABLE=" + awstest.Table(t, cfg), "DLQ_URL=" + awstest.Queue(t, cfg, false),
		}, env...),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w, metrics
}

func peakMB(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB int
	if _, err := fmt.Sscan(rest, &kB); err != nil {
		t.Fatal(err)
	}
	return kB >> 10
}
