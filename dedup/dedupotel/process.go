package dedupotel

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqsonce/sqsonce/dedup"
)

// A batchTrace travels in the context of everything that is done for one batch.
type batchTrace struct {
	*telemetry
	span  trace.Span
	kafka bool

	mu    sync.Mutex
	ended bool

	// early holds the spans of messages that have emitted before their
	// middleware started. The followers in a group commit do that.
	early map[messageName]trace.Span
}

// A messageName tells apart the messages of a batch or, if they have no ids, their traces.
type messageName struct{ id, traceparent string }

func nameOf(d dedup.Delivery) messageName { return messageName{d.ID, d.Attributes["traceparent"]} }

type (
	batchKey   struct{}
	messageKey struct{}
)

func batchOf(ctx context.Context) *batchTrace {
	b, _ := ctx.Value(batchKey{}).(*batchTrace)
	return b
}

func (t *telemetry) aroundBatch(ctx context.Context, b dedup.Batch, next func(context.Context) []dedup.Result) {
	if len(b.Deliveries) == 0 {
		next(ctx)
		return
	}
	var links []trace.Link
	for _, d := range b.Deliveries {
		links = appendLinks(links, d.TraceHeader, d.Attributes)
	}
	batch := &batchTrace{telemetry: t, kafka: fromKafka(b.Deliveries[0]), early: map[messageName]trace.Span{}}
	process := t.processing(batch, b.Deliveries[0].Queue)
	ctx, span := t.tracer.Start(ctx, process.spanName(), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...),
		trace.WithAttributes(process.with(batchSizeKey.Int(len(b.Deliveries)))...))
	if onLambda(ctx) {
		span.SetAttributes(attribute.String("faas.trigger", "pubsub"))
	}
	batch.span = span
	defer batch.end()

	// Counting here includes the messages whose turn never came.
	for i, result := range next(context.WithValue(ctx, batchKey{}, batch)) {
		attrs := t.processing(batch, b.Deliveries[i].Queue).with(resultAttributes(result)...)
		t.consumed.Add(ctx, 1, metric.WithAttributes(attrs...))
	}
}

func (t *telemetry) aroundMessage(ctx context.Context, d dedup.Delivery, next func(context.Context) dedup.Result) {
	span := batchOf(ctx).takeEarlySpan(nameOf(d))
	if span == nil {
		span = t.startMessageSpan(ctx, d)
	}
	defer span.End()
	ctx = trace.ContextWithSpan(ctx, span)
	if ids := span.SpanContext(); ids.IsValid() {
		dedup.LogAttrs(ctx, slog.String("trace_id", ids.TraceID().String()), slog.String("span_id", ids.SpanID().String()))
	}

	result := next(context.WithValue(ctx, messageKey{}, nameOf(d)))

	attrs := resultAttributes(result)
	if d.Kind != "" {
		attrs = append(attrs, kindKey.String(t.kinds.label(d.Kind, result.Outcome)))
	}
	span.SetAttributes(attrs...)
	markFailure(span, errorType(result))
	t.processDuration.Record(ctx, result.Duration.Seconds(), metric.WithAttributes(t.processing(batchOf(ctx), d.Queue).with(attrs...)...))
}

func (t *telemetry) startMessageSpan(ctx context.Context, d dedup.Delivery) trace.Span {
	process := t.processing(batchOf(ctx), d.Queue)
	_, span := t.tracer.Start(ctx, process.spanName(), trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithLinks(appendLinks(nil, d.TraceHeader, d.Attributes)...),
		trace.WithAttributes(process.with(attribute.String("messaging.message.id", d.ID))...))
	return span
}

// spanOf returns the span of a message whose handler is running with ctx.
func (b *batchTrace) spanOf(ctx context.Context, d dedup.Delivery) trace.Span {
	name := nameOf(d)
	if ctx.Value(messageKey{}) == name {
		return trace.SpanFromContext(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return b.span // the handler was abandoned, and nothing would end a new span
	}
	if b.early[name] == nil {
		b.early[name] = b.startMessageSpan(trace.ContextWithSpan(ctx, b.span), d)
	}
	return b.early[name]
}

// takeEarlySpan returns nil if the message has no span yet. b may be nil.
func (b *batchTrace) takeEarlySpan(name messageName) trace.Span {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	span := b.early[name]
	delete(b.early, name)
	return span
}

func (b *batchTrace) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = true
	for _, span := range b.early {
		span.End()
	}
	clear(b.early)
	b.span.End()
}

// maxLinks is the SDK's default limit on one span's links.
const maxLinks = 128

// appendLinks adds a link to each span that a message names, unless links has it.
func appendLinks(links []trace.Link, header string, attributes map[string]string) []trace.Link {
	if len(links) == maxLinks {
		return links
	}
	for _, producer := range []trace.SpanContext{fromTraceparent(attributes), fromXRay(header)} {
		known := slices.ContainsFunc(links, func(l trace.Link) bool {
			return l.SpanContext.TraceID() == producer.TraceID() && l.SpanContext.SpanID() == producer.SpanID()
		})
		if producer.IsValid() && !known && len(links) < maxLinks {
			links = append(links, trace.Link{SpanContext: producer})
		}
	}
	return links
}
