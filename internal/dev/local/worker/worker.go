// Package worker runs a command the way Lambda runs a function: as a process that fetches
// invocations from the Runtime API, one at a time, and is replaced when it crashes or times out.
// It knows nothing of SQS, and the command may be in any language.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// MaxPayload is Lambda's limit on an event, and on a response.
const MaxPayload = 6 << 20

// initTimeout is how long Lambda lets a function take to ask for its first invocation.
const initTimeout = 10 * time.Second

// The ways in which an invocation fails. Invoke wraps one of them.
var (
	ErrFunction = errors.New("function error")
	ErrTimeout  = errors.New("timed out")
	ErrCrashed  = errors.New("crashed")
	ErrStartup  = errors.New("failed at start-up")
)

// Config describes the function.
type Config struct {
	Command []string      // the program and its arguments
	Dir     string        // its working directory; empty for the caller's
	Env     []string      // its whole environment, to which AWS_LAMBDA_RUNTIME_API is added
	ARN     string        // the function ARN that invocations carry
	Timeout time.Duration // of one invocation
	Delve   *Delve        // if set, the command runs under this debugger

	// Stdout and Stderr, if set, receive each line that the process writes, unfiltered.
	// They may be called at the same time as each other.
	Stdout, Stderr func(line string)
}

// A Worker is one execution environment. Only Kill may be called concurrently with its other methods.
type Worker struct {
	cfg  Config
	proc *process                // nil until started, and after a crash
	busy atomic.Pointer[process] // set while proc holds an invocation
}

// Start launches the command and waits until it asks for its first invocation.
func Start(ctx context.Context, cfg Config) (*Worker, error) {
	if len(cfg.Command) == 0 || cfg.Timeout <= 0 {
		return nil, errors.New("worker: Command and Timeout are required")
	}
	proc, err := launch(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &Worker{cfg: cfg, proc: proc}, nil
}

// Invoke hands event to the function and returns its response. If the last invocation
// cost the worker its process, Invoke starts another first.
func (w *Worker) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	if len(event) > MaxPayload {
		return nil, fmt.Errorf("the event has %d bytes, and Lambda accepts %d", len(event), MaxPayload)
	}
	// Marked busy before the hand-over, so that Kill cannot miss a handler that is already running.
	defer w.busy.Store(nil)
	inv, err := w.deliver(ctx, event)
	if err != nil {
		return nil, err
	}

	timeout := time.NewTimer(time.Until(inv.deadline))
	defer timeout.Stop()
	select {
	case r := <-inv.result:
		return r.body, r.err
	case <-w.proc.exited:
		proc := w.proc
		w.Close()
		select {
		case r := <-inv.result: // it answered and then exited, as a Go function does after a panic
			return r.body, r.err
		default:
			return nil, fmt.Errorf("%w (%s)", ErrCrashed, proc.exitStatus())
		}
	case <-timeout.C:
		w.Close()
		return nil, fmt.Errorf("%w after %s", ErrTimeout, w.cfg.Timeout)
	case <-ctx.Done():
		w.Close()
		return nil, ctx.Err()
	}
}

// deliver returns once a live process has taken the event.
func (w *Worker) deliver(ctx context.Context, event []byte) (*invocation, error) {
	for {
		fresh := w.proc == nil
		if err := w.Warm(ctx); err != nil {
			return nil, err
		}
		inv := &invocation{
			id:       rand.Text(),
			event:    event,
			deadline: time.Now().Add(w.cfg.Timeout),
			result:   make(chan result, 1),
		}
		w.busy.Store(w.proc)
		select {
		case w.proc.api.next <- inv:
			return inv, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-w.proc.exited:
		case <-time.After(w.cfg.Timeout):
		}
		w.busy.Store(nil)
		w.Close()
		if fresh {
			return nil, fmt.Errorf("%w before it took the event", ErrCrashed)
		}
	}
}

// Use ends the process, and makes command the one that is started next.
func (w *Worker) Use(command []string) {
	w.Close()
	w.cfg.Command = command
}

// Warm starts a process if there is none, and waits until it asks for an invocation.
func (w *Worker) Warm(ctx context.Context) (err error) {
	if w.proc == nil {
		w.proc, err = launch(ctx, w.cfg)
	}
	return err
}

// Kill ends the process at once, as kill -9 does, if it is in an invocation. It reports whether it was.
func (w *Worker) Kill() bool {
	proc := w.busy.Swap(nil)
	if proc != nil {
		proc.group.kill()
	}
	return proc != nil
}

// PID returns the id of the current process, or 0 if there is none.
func (w *Worker) PID() int {
	if w.proc == nil {
		return 0
	}
	return w.proc.cmd.Process.Pid
}

// Close ends the process and its children, and returns when all its output has been passed on.
func (w *Worker) Close() {
	if w.proc != nil {
		w.proc.stop()
		w.proc = nil
	}
}
