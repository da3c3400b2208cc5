//go:build unix

// Package servers gives tests a real PostgreSQL, Redis, RabbitMQ or Kafka of their
// own, on loopback. A server that cannot start fails the test.
package servers

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

const startTimeout = 2 * time.Minute

// A Server runs until its test ends.
type Server struct {
	URL string

	t       testing.TB
	dir     string
	ready   string                         // what it logs once it serves
	command func() *exec.Cmd               // nil if it is not ours
	control func(args ...string) *exec.Cmd // nil unless it is our RabbitMQ
	pid     int
	exited  chan struct{}
}

// fromEnvironment returns the server that a variable names, or nil.
func fromEnvironment(t testing.TB, variable string) *Server {
	if url := os.Getenv(variable); url != "" {
		return &Server{URL: url, t: t}
	}
	return nil
}

func newServer(t testing.TB) *Server {
	// t.TempDir will not do, because the server may run as another user, who cannot enter
	// its parent.
	dir, err := os.MkdirTemp("", "sqsonce-server-")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, dir: dir}
	t.Cleanup(func() {
		if s.command != nil {
			s.Kill()
		}
		os.RemoveAll(dir)
	})
	return s
}

// Start starts a killed server again, on the same port and data.
func (s *Server) Start() {
	s.t.Helper()
	logFile := filepath.Join(s.dir, "output")
	log, err := os.Create(logFile)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	cmd := s.command()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.Dir = s.dir
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr.Setpgid = true
	endWithTest(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	exited := make(chan struct{})
	s.pid = cmd.Process.Pid
	s.exited = exited
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	for timeout := time.After(startTimeout); ; {
		if output, _ := os.ReadFile(logFile); bytes.Contains(output, []byte(s.ready)) {
			return
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-timeout:
		}
		output, _ := os.ReadFile(logFile)
		s.t.Fatalf("%s did not start:\n%s", cmd.Path, output)
	}
}

// Kill ends the server without warning. A server from the environment cannot be
// killed, so the test is skipped, or fails in CI.
func (s *Server) Kill() {
	s.t.Helper()
	if s.command == nil {
		if os.Getenv("CI") != "" {
			s.t.Fatal("this test restarts its server, which the environment supplied")
		}
		s.t.Skip("this test restarts its server, which the environment supplied")
	}
	if s.pid == 0 {
		return // already killed, and group 0 is the test's own
	}
	signal := syscall.SIGKILL
	if s.ready == postgresReady {
		// PostgreSQL's backends are in process groups of their own. SIGQUIT makes it end them
		// at once, with no checkpoint, so that it restarts as it would after a crash.
		signal = syscall.SIGQUIT
	}
	if err := syscall.Kill(-s.pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		s.t.Error(err)
	}
	<-s.exited
	s.pid = 0
}

func (s *Server) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// find returns the last program that matches the pattern, where Debian keeps
// it, or else the one of that name on the PATH.
func find(pattern string) string {
	if matches, _ := filepath.Glob(pattern); len(matches) > 0 {
		return matches[len(matches)-1]
	}
	return filepath.Base(pattern)
}

// givenPorts has the ports that freePort has returned. The system may offer one again
// before its server has bound it.
var givenPorts sync.Map

func freePort(t testing.TB) string {
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
		l.Close()
		if _, given := givenPorts.LoadOrStore(port, true); !given {
			return port
		}
	}
}
