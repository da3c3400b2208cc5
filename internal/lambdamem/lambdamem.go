// Package lambdamem fits Go's garbage collector to a Lambda function's memory.
package lambdamem

import (
	"math"
	"os"
	"runtime/debug"
	"strconv"
)

// Limit tells the garbage collector how much memory the function has.
// Left alone, it lets the heap reach twice its live size, and a full event would
// kill a 128 MB function with its messages half done. The user's own limit stands.
func Limit() {
	const reserve = 40 // MB, for the program's code and what else Lambda counts
	size, err := strconv.ParseInt(os.Getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"), 10, 32)
	if err == nil && size > reserve && os.Getenv("GOMEMLIMIT") == "" && debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit((size - max(reserve, size/10)) << 20)
		// With room under that limit, it is safe to collect less often. The SDK's garbage would
		// otherwise fill the smallest heap within every batch of 100.
		if size >= 256 && os.Getenv("GOGC") == "" {
			if old := debug.SetGCPercent(400); old != 100 {
				debug.SetGCPercent(old)
			}
		}
	}
}
