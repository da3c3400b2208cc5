// Package awsclient adapts the SDK's client defaults to a Lambda function that
// makes a hundred small calls at once and has seconds to live.
package awsclient

import (
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/sqsonce/sqsonce/internal/backoff"
)

const (
	// Timeout is long enough for every call except a long poll. The SDK sets no timeout,
	// so one silent connection would use up the invocation.
	Timeout = 3 * time.Second

	// The SDK keeps only 10 idle connections, so every batch of 100 would have to open 90
	// new ones.
	idleConnections = 256
)

// Tune returns cfg with this package's defaults, and with each attempt limited to
// timeout. It keeps a retryer, adaptive retry mode, HTTP client or timeout that the
// caller has set.
func Tune(cfg aws.Config, timeout time.Duration) aws.Config {
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = awshttp.NewBuildableClient()
	} else if whole, ok := cfg.HTTPClient.(wholeClient); ok {
		cfg.HTTPClient = whole.next
	}
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		_, hasReadTimeout := client.GetReadTimeout()
		if hasReadTimeout || client.GetTimeout() != 0 {
			timeout = 0
		}
		client = client.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns = max(t.MaxIdleConns, idleConnections)
			t.MaxIdleConnsPerHost = max(t.MaxIdleConnsPerHost, idleConnections)
		})
		whole := wholeClient{next: client, timeout: timeout}
		if !hasReadTimeout { // only the SDK's client can apply one
			whole.pool = newPool(client)
		}
		cfg.HTTPClient = whole
	}
	// Given a retryer, a client still obeys RetryMaxAttempts, but not RetryMode.
	if cfg.Retryer == nil && cfg.RetryMode != aws.RetryModeAdaptive {
		cfg.Retryer = newRetryer
	}
	return cfg
}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = 4
		// One bad batch would empty the retry quota, and leave the next with no retries.
		o.RateLimiter = ratelimit.None
		// After a throttle, the SDK waits 1 s or more. We keep waits short, since a longer
		// wait costs nothing if the message spends it in the queue.
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return backoff.Policy{Base: 25 * time.Millisecond, Max: 250 * time.Millisecond}.Delay(attempt, ""), nil
		})
	})
}
