//go:build unix && !linux

package servers

import "syscall"

func endWithTest(*syscall.SysProcAttr) {}
