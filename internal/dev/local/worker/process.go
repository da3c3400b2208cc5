package worker

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A process is one run of the command. It has a Runtime API listener of its own, so that
// a late request from a dead process is never taken for its successor's.
type process struct {
	cmd    *exec.Cmd
	group  *group
	api    *runtimeAPI
	server *http.Server
	exited chan struct{} // closed once the process is gone and its output is read
	debug  *debugSession // nil without a debugger
}

func launch(ctx context.Context, cfg Config) (*process, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for the Runtime API: %w", err)
	}
	stdout, stderr := &lineWriter{emit: cfg.Stdout}, &lineWriter{emit: cfg.Stderr}
	command, patience := cfg.Command, initTimeout
	var debug *debugSession
	if cfg.Delve != nil {
		command, patience = cfg.Delve.wrap(command), cfg.Delve.patience(cfg.Timeout)
		debug = newDebugSession(stdout)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = cfg.Dir
	cmd.Env = append(slices.Clone(cfg.Env), "AWS_LAMBDA_RUNTIME_API="+listener.Addr().String())
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.WaitDelay = time.Second // a child of the function may hold the pipes open

	p := &process{cmd: cmd, api: newRuntimeAPI(cfg.ARN), exited: make(chan struct{}), debug: debug}
	p.group, err = startGroup(cmd)
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("%w: %w", ErrStartup, err)
	}
	p.server = &http.Server{Handler: p.api.handler()}
	go p.server.Serve(listener) //nolint:errcheck // it ends with ErrServerClosed, in stop
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		stdout.flush()
		stderr.flush()
		close(p.exited)
	}()
	if debug != nil {
		go debug.follow(p)
	}

	var cause string
	select {
	case <-p.api.ready:
		return p, nil
	case <-ctx.Done():
		p.stop()
		return nil, ctx.Err()
	case cause = <-p.api.initError:
	case <-p.exited:
		cause = fmt.Sprintf("it exited (%s) before it asked for an event", p.exitStatus())
	case <-time.After(patience):
		cause = fmt.Sprintf("it did not ask for an event within %s; does main call lambda.Start?", patience)
	}
	p.stop()
	output := slices.Concat([]string{cause}, stdout.tail, stderr.tail)
	return nil, fmt.Errorf("%w: %s", ErrStartup, strings.Join(output, "\n  "))
}

// exitStatus says how the function ended.
func (p *process) exitStatus() string {
	if p.debug != nil && p.debug.exit.Load() != nil {
		return *p.debug.exit.Load()
	}
	return p.cmd.ProcessState.String()
}

func (p *process) stop() {
	if p.debug != nil {
		p.stopDebugger()
	}
	p.group.kill()
	<-p.exited
	p.server.Close()
}

const (
	maxLine   = 1 << 20 // CloudWatch's limit on a log event; a longer line is split
	tailLines = 40
)

// A lineWriter splits a stream into lines, and keeps the last few to explain a failed start.
type lineWriter struct {
	emit    func(string)
	partial []byte
	tail    []string
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for chunk := range bytes.Lines(p) {
		w.partial = append(w.partial, chunk...)
		if chunk[len(chunk)-1] == '\n' || len(w.partial) >= maxLine {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) == 0 {
		return
	}
	line := strings.TrimRight(string(w.partial), "\r\n")
	w.partial = w.partial[:0]
	w.tail = append(w.tail[max(0, len(w.tail)+1-tailLines):], line)
	if w.emit != nil {
		w.emit(line)
	}
}
