package dedupotel

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"go.opentelemetry.io/otel"
)

const longestFlush = 2 * time.Second

func onLambda(ctx context.Context) bool {
	_, ok := lambdacontext.FromContext(ctx)
	return ok
}

// invocationHeader returns the X-Ray header of Lambda's invocation, if there is one.
func invocationHeader(ctx context.Context) string {
	header, _ := ctx.Value("x-amzn-trace-id").(string)
	return header
}

// flushOnLambda exports what is buffered, as Lambda freezes the process once it has
// answered. It takes at most a quarter of the time left, even if an exporter ignores
// its context, since retries must still be delayed and the answer sent.
func (t *telemetry) flushOnLambda(ctx context.Context) {
	if !onLambda(ctx) {
		return
	}
	limit := longestFlush
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var flushes sync.WaitGroup
	for _, provider := range []any{t.tracerProvider(), t.meterProvider()} {
		flushes.Go(func() { flush(ctx, provider) })
	}
	go func() {
		flushes.Wait()
		cancel()
	}()
	<-ctx.Done()
}

func flush(ctx context.Context, provider any) {
	buffered, ok := provider.(interface{ ForceFlush(context.Context) error })
	if !ok {
		return
	}
	if err := buffered.ForceFlush(ctx); err != nil {
		otel.Handle(fmt.Errorf("dedupotel: flushing: %w", err))
	}
}
