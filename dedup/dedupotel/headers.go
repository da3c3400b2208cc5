package dedupotel

// OpenTelemetry's own X-Ray propagator is deprecated, and drops a header's Lineage.

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

func fromTraceparent(attributes map[string]string) trace.SpanContext {
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier(attributes)))
}

// fromXRay reads a header such as "Root=1-<8 digits>-<24 digits>;Parent=<16 digits>;Sampled=1".
// The result is invalid if the header is.
func fromXRay(header string) trace.SpanContext {
	root := strings.TrimPrefix(xrayPart(header, "Root"), "1-")
	traceID, traceErr := trace.TraceIDFromHex(strings.Replace(root, "-", "", 1))
	spanID, spanErr := trace.SpanIDFromHex(xrayPart(header, "Parent"))
	if traceErr != nil || spanErr != nil {
		return trace.SpanContext{}
	}
	flags := trace.TraceFlags(0).WithSampled(xrayPart(header, "Sampled") == "1")
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: spanID, TraceFlags: flags, Remote: true})
}

func toXRay(span trace.SpanContext, lineage string) string {
	sampled := 0
	if span.IsSampled() {
		sampled = 1
	}
	traceID := span.TraceID().String()
	header := fmt.Sprintf("Root=1-%s-%s;Parent=%s;Sampled=%d", traceID[:8], traceID[8:], span.SpanID(), sampled)
	if lineage != "" {
		header += ";Lineage=" + lineage
	}
	return header
}

func xrayPart(header, name string) string {
	for part := range strings.SplitSeq(header, ";") {
		if value, found := strings.CutPrefix(strings.TrimSpace(part), name+"="); found {
			return value
		}
	}
	return ""
}
