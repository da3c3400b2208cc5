package local

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
)

// debugTimeout is how long an invocation may take under the debugger.
const debugTimeout = time.Hour

// Debug says how to run the function under Delve.
type Debug struct {
	Port uint16 // on loopback
	Wait bool   // hold the function at its start until a client continues it

	program string
}

// DebugBuildFlags turn optimisation off, and undo any GOFLAGS that would drop what Delve reads.
func DebugBuildFlags() []string {
	return []string{"-gcflags=all=-N -l", "-ldflags=all=", "-trimpath=false"}
}

// FindDelve looks for dlv on the PATH. Call it before the function starts.
func (d *Debug) FindDelve() (err error) {
	d.program, err = exec.LookPath("dlv")
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("debugging needs Delve, and dlv is not on your PATH; install it with: go install github.com/go-delve/delve/cmd/dlv@v1.27.2")
	}
	return err
}

// Address is where Delve listens. Whoever reaches it can run code, so it is always on loopback.
func (d *Debug) Address() string { return fmt.Sprintf("127.0.0.1:%d", d.Port) }

// apply puts a worker under the debugger, unless d is nil.
func (d *Debug) apply(cfg worker.Config) worker.Config {
	if d != nil {
		cfg.Timeout = debugTimeout
		cfg.Delve = &worker.Delve{Program: d.program, Address: d.Address(), Wait: d.Wait}
	}
	return cfg
}

// queueVisibility is how long a message stays hidden while the function has it.
func (c Config) queueVisibility() time.Duration {
	if c.Debug != nil {
		return debugTimeout + time.Minute
	}
	return c.Visibility
}

// giveBack lets what was not acknowledged return as soon as it would without the debugger.
func (r *Runner) giveBack(ctx context.Context, received, acknowledged []record) error {
	left := slices.DeleteFunc(slices.Clone(received), func(m record) bool {
		return slices.ContainsFunc(acknowledged, func(a record) bool { return a.MessageID == m.MessageID })
	})
	return r.setVisibility(ctx, left, r.cfg.Visibility)
}
