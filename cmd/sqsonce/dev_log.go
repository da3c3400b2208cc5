package main

import (
	"fmt"
	"strings"
	"sync"

	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
)

// overrunText starts the library's error for a handler that took too long. If the limit
// was Config.Timeout, it is the cause too, and so the error has it twice.
const overrunText = "the handler ran out of time"

// functionLog returns the receiver of the function's output. It shows each line unless
// quiet is set, and names --timeout the first time that this limit ends a handler.
func (o devOptions) functionLog(status *status, quiet bool) func(line string) {
	hint := sync.OnceFunc(func() {
		status.println(fmt.Sprintf("A handler ran out of time at the function's timeout of %s, which also limits Config.Timeout; --timeout raises it", o.Timeout))
	})
	return func(line string) {
		if !quiet {
			status.println(line)
		}
		if !o.debug && reportsDeadline(line) { // the debugger takes no --timeout
			hint()
		}
	}
}

// reportsDeadline reports whether a line of the log says that the invocation's deadline
// ended a handler, either through the library or by ending the process.
func reportsDeadline(line string) bool {
	cancelled := strings.Contains(line, overrunText+": ") && strings.Count(line, overrunText) == 1
	killed := strings.Contains(line, "failed: "+worker.ErrTimeout.Error()+" after ")
	return cancelled || killed
}
