// Package dedupotel reports a consumer's work to OpenTelemetry, by the messaging
// conventions. See [Instrument].
//
// It records no bodies, keys or error texts, since any of them may be private.
package dedupotel

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqsonce/sqsonce/dedup"
)

const scopeName = "github.com/sqsonce/sqsonce/dedup/dedupotel"

// An Option replaces one of the global providers.
type Option func(*telemetry)

// WithTracerProvider sends spans to p.
func WithTracerProvider(p trace.TracerProvider) Option {
	return func(t *telemetry) { t.tracerProvider = func() trace.TracerProvider { return p } }
}

// WithMeterProvider sends metrics to p.
func WithMeterProvider(p metric.MeterProvider) Option {
	return func(t *telemetry) { t.meterProvider = func() metric.MeterProvider { return p } }
}

// Instrument returns cfg with spans, metrics, and trace ids in its log lines. Call it
// once, when cfg is otherwise complete: it surrounds the Middleware, AroundBatch and
// Outbox that cfg has. For a route's own Outbox, see [Sender].
//
// On Lambda it flushes the providers after each batch. Elsewhere it never does, so
// shut them down before the program exits.
func Instrument(cfg dedup.Config, options ...Option) dedup.Config {
	t := &telemetry{consumer: cfg.Name, tracerProvider: otel.GetTracerProvider, meterProvider: otel.GetMeterProvider}
	for _, option := range options {
		option(t)
	}
	t.makeInstruments()

	inner := cfg.AroundBatch
	cfg.AroundBatch = func(ctx context.Context, b dedup.Batch, next func(context.Context) []dedup.Result) {
		defer t.flushOnLambda(ctx)
		t.aroundBatch(ctx, b, func(ctx context.Context) []dedup.Result {
			if inner != nil {
				inner(ctx, b, next)
			}
			return next(ctx) // the batch runs once, however often next is called
		})
	}
	cfg.Middleware = slices.Concat([]dedup.Middleware{t.aroundMessage}, cfg.Middleware)
	cfg.Outbox = Sender(cfg.Outbox)
	return cfg
}

// telemetry is what all the batches of one consumer share.
type telemetry struct {
	consumer string

	// These are functions because the program may set the global providers later.
	tracerProvider func() trace.TracerProvider
	meterProvider  func() metric.MeterProvider

	tracer          trace.Tracer
	processDuration metric.Float64Histogram
	consumed, sent  metric.Int64Counter
	kinds           kindSet
}

func (t *telemetry) makeInstruments() {
	t.tracer = t.tracerProvider().Tracer(scopeName)
	meter := t.meterProvider().Meter(scopeName)
	var durationErr, consumedErr, sentErr error
	t.processDuration, durationErr = meter.Float64Histogram("messaging.process.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of processing operation."),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10))
	t.consumed, consumedErr = meter.Int64Counter("messaging.client.consumed.messages",
		metric.WithUnit("{message}"), metric.WithDescription("Number of messages that were delivered to the application."))
	t.sent, sentErr = meter.Int64Counter("messaging.client.sent.messages",
		metric.WithUnit("{message}"), metric.WithDescription("Number of messages producer attempted to send to the broker."))
	if err := errors.Join(durationErr, consumedErr, sentErr); err != nil {
		otel.Handle(err)
	}
}
