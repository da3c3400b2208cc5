// Package redelivery holds the timing of SQS retries. The handler follows it, and
// sqsonce doctor works out from it how long an outage a queue survives.
package redelivery

import (
	"cmp"
	"time"

	"github.com/sqsonce/sqsonce/internal/backoff"
)

// WithDefaults returns the waits after a failure, or when the store is unavailable.
// A zero gives the default of sqsqueue.Config's RetryDelay or MaxRetryDelay.
func WithDefaults(delay, maxDelay time.Duration) backoff.Policy {
	delay = cmp.Or(delay, 2*time.Second)
	return backoff.Policy{Base: delay, Max: cmp.Or(maxDelay, max(15*time.Minute, delay))}
}

// Deferred returns the waits of a message that is put off. Receives are limited, so
// even a short wait must grow to last through an outage.
func Deferred(maxDelay time.Duration) backoff.Policy {
	return backoff.Policy{Base: time.Second, Max: maxDelay}
}

// GiveUpAge returns when to stop retrying a message, so that there is time to
// dead-letter it: a tenth of the retention before its end, and at least half an hour.
// For a retention of under an hour, it is half-way.
func GiveUpAge(retention time.Duration) time.Duration {
	reserve := max(retention/10, min(retention/2, 30*time.Minute))
	return retention - reserve
}

// ShortestSpan returns the least time from the first of that many tries to the last.
func ShortestSpan(p backoff.Policy, tries int) (span time.Duration) {
	for n := 1; n < tries; n++ {
		span += p.Shortest(n)
	}
	return span
}
