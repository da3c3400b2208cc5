package main

import "time"

// On-demand prices in us-east-1, in dollars.
const (
	writeUnitPrice  = 0.625e-6
	readUnitPrice   = 0.125e-6
	invocationPrice = 0.20e-6
	gbSecondPrice   = 0.0000133334  // arm64
	functionGB      = 1769.0 / 1024 // one whole vCPU, which is nearest to what was measured
)

// dollars prices one invocation. SQS costs the same for all, and is left out.
func dollars(writeUnits, readUnits float64, took time.Duration) float64 {
	billed := (took + time.Millisecond - 1).Truncate(time.Millisecond)
	return writeUnits*writeUnitPrice + readUnits*readUnitPrice + invocationPrice + billed.Seconds()*functionGB*gbSecondPrice
}
