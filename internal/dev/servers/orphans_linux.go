package servers

import "syscall"

// endWithTest stops the server if the test's process ends without cleaning up,
// as it does on a panic, a timeout or Ctrl-C.
func endWithTest(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
