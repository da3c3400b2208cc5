//go:build unix

package worker

import (
	"fmt"
	"os/exec"
	"sync"
	"syscall"
)

// A group is a process and its descendants, which cannot outlive this program.
type group struct{ kill func() }

// startGroup starts cmd in a process group led by a watchdog. The watchdog reads a pipe whose other
// end only this program holds, so it wakes and kills the group however this program ends, kill -9
// included. Linux's parent-death signal would miss grandchildren, and macOS has none.
func startGroup(cmd *exec.Cmd) (*group, error) {
	watchdog := exec.Command("/bin/sh", "-c", "read line; kill -s KILL 0")
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	id := watchdog.Process.Pid
	g := &group{kill: sync.OnceFunc(func() {
		// The watchdog is not reaped until after the signal, so id cannot have been reused.
		_ = syscall.Kill(-id, syscall.SIGKILL)
		lifeline.Close()
		_ = watchdog.Wait()
	})}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: id}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}
