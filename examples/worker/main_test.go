//go:build unix

package main

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func TestTheWorkerShipsServesProbesAndStops(t *testing.T) {
	if os.Getenv("BE_THE_WORKER") != "" {
		main()
		return
	}
	cfg := awstest.Config(t)
	queue := awstest.Queue(t, cfg, false)
	if err := sqsqueue.NewProducer(cfg).Send(t.Context(), dedup.Outgoing{Queue: queue, Body: `{"order_id":"A"}`}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	worker := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = []string{
		"BE_THE_WORKER=1", "PROBE_ADDR=127.0.0.1:0", "QUEUE_URL=" + queue, "DEDUP_TABLE=" + awstest.Table(t, cfg),
		"AWS_ENDPOINT_URL=" + *cfg.BaseEndpoint, "AWS_REGION=" + cfg.Region,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
	}
	worker.Stderr = os.Stderr
	stdout, err := worker.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	await := func(text string) (rest string) {
		for lines.Scan() {
			if _, rest, found := strings.Cut(lines.Text(), text); found {
				return rest
			}
		}
		t.Fatalf("the worker never printed %q", text)
		return ""
	}

	probes := await("probes at ")
	await(`shipping order "A"`)
	for _, path := range []string{"/live", "/ready"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, probes+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s gives %s", path, response.Status)
		}
	}
	if err := worker.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	await(`"Processed":1`)
	if err := worker.Wait(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}
