package worker

import (
	"errors"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Delve describes a headless debugger.
type Delve struct {
	Program string // the path of dlv
	Address string // where it listens
	Wait    bool   // hold the function at its start until a client continues it
}

func (d Delve) wrap(command []string) []string {
	args := []string{d.Program, "exec", "--headless", "--accept-multiclient", "--api-version=2", "--listen=" + d.Address}
	if !d.Wait {
		args = append(args, "--continue")
	}
	return slices.Concat(args, command[:1], []string{"--"}, command[1:])
}

// patience is how long the function may take to start. Delve first reads all of its debugging information.
func (d Delve) patience(timeout time.Duration) time.Duration {
	if d.Wait {
		return timeout
	}
	return time.Minute
}

// A debugSession ends Delve when the function exits. Delve would stay for its clients, and
// the invocation would seem to run on until its timeout.
type debugSession struct {
	listening chan string            // Delve's address, once it has it
	exit      atomic.Pointer[string] // Delve's account of the function's exit
}

func newDebugSession(stdout *lineWriter) *debugSession {
	s := &debugSession{listening: make(chan string, 1)}
	emit := stdout.emit
	announced := false
	stdout.emit = func(line string) {
		if address, ok := strings.CutPrefix(line, "API server listening at: "); ok && !announced {
			announced = true
			s.listening <- address
		}
		if emit != nil {
			emit(line)
		}
	}
	return s
}

// follow asks Delve for the function's state, until one of the two has exited.
func (s *debugSession) follow(p *process) {
	var address string
	select {
	case address = <-s.listening:
	case <-p.exited:
		return
	}
	client, err := jsonrpc.Dial("tcp", address)
	if err != nil {
		return // Delve has gone already
	}
	defer client.Close()
	for {
		select {
		case <-time.After(250 * time.Millisecond):
		case <-p.exited:
			return
		}
		err := client.Call("RPCServer.State", struct{ NonBlocking bool }{true}, new(struct{}))
		if refusal, ok := errors.AsType[rpc.ServerError](err); ok && strings.Contains(string(refusal), "has exited") {
			s.exit.Store(new(string(refusal)))
			p.stopDebugger()
			p.group.kill()
			return
		}
	}
}

// stopDebugger gives Delve a moment to end the function, which it keeps in a process group of its own.
func (p *process) stopDebugger() {
	if p.cmd.Process.Signal(os.Interrupt) != nil {
		return // it has exited, or this is Windows, where the job object holds both
	}
	select {
	case <-p.exited:
	case <-time.After(5 * time.Second):
	}
}
