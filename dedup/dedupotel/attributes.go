package dedupotel

import (
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqsonce/sqsonce/dedup"
)

const (
	batchSizeKey attribute.Key = "messaging.batch.message_count"
	errorTypeKey attribute.Key = "error.type"
	kindKey      attribute.Key = "sqsonce.kind"

	// other is the conventions' value for whatever has no name of its own.
	other = "_OTHER"
)

// An operation is what the spans and metrics of one action on one queue share.
type operation struct {
	name, consumer string
	system         string
	destination    string // empty if it is unknown, or there are several
}

// operation describes "process" or "send". The queue is an SQS queue's ARN or URL,
// a stream's ARN, another system's name for one, or empty.
func (t *telemetry) operation(name, queue string) operation {
	op := operation{name: name, consumer: t.consumer, system: other, destination: queue}
	switch {
	case strings.HasPrefix(queue, "arn:") && strings.Contains(queue, ":sqs:"):
		op.system = "aws_sqs"
		op.destination = queue[strings.LastIndex(queue, ":")+1:]
	case strings.HasPrefix(queue, "arn:") && strings.Contains(queue, ":kinesis:"):
		op.system = "aws_kinesis"
		op.destination = resourceName(queue)
	case strings.HasPrefix(queue, "arn:") && strings.Contains(queue, ":dynamodb:"):
		op.system = "aws_dynamodb"
		op.destination = resourceName(queue)
	case strings.HasPrefix(queue, "https://"), strings.HasPrefix(queue, "http://"):
		op.system = "aws_sqs"
		op.destination = path.Base(queue)
	}
	return op
}

// resourceName returns the name in an ARN that ends in "stream/name" or "table/name", or
// goes on from there to a consumer or a stream's label.
func resourceName(arn string) string {
	_, rest, _ := strings.Cut(arn, "/")
	name, _, _ := strings.Cut(rest, "/")
	return name
}

// processing describes the processing of a message from that queue, within a batch.
func (t *telemetry) processing(batch *batchTrace, queue string) operation {
	op := t.operation("process", queue)
	if batch != nil && batch.kafka {
		op.system = "kafka"
	}
	return op
}

// fromKafka must be given a delivery whose envelopes are not yet open, as opening one
// replaces its topic.
func fromKafka(d dedup.Delivery) bool { return d.Queue != "" && d.Envelope.Topic == d.Queue }

func (op operation) spanName() string { return strings.TrimSpace(op.name + " " + op.destination) }

// with returns the operation's attributes, and more.
func (op operation) with(more ...attribute.KeyValue) []attribute.KeyValue {
	attrs := []attribute.KeyValue{
		attribute.String("messaging.system", op.system),
		attribute.String("messaging.operation.name", op.name),
		attribute.String("messaging.operation.type", op.name),
		attribute.String("sqsonce.consumer", op.consumer),
	}
	if op.destination != "" {
		attrs = append(attrs, attribute.String("messaging.destination.name", op.destination))
	}
	return append(attrs, more...)
}

func resultAttributes(r dedup.Result) []attribute.KeyValue {
	attrs := []attribute.KeyValue{attribute.String("sqsonce.outcome", string(r.Outcome))}
	if failure := errorType(r); failure != "" {
		attrs = append(attrs, errorTypeKey.String(failure))
	}
	return attrs
}

// errorType is empty for a message that is done with, or is only waiting.
func errorType(r dedup.Result) string {
	switch r.Outcome {
	case dedup.Rejected:
		return string(r.Reason)
	case dedup.Failed, dedup.Unavailable, dedup.Interrupted:
		return string(r.Outcome)
	default:
		return ""
	}
}

func markFailure(span trace.Span, errorType string) {
	if errorType != "" {
		span.SetAttributes(errorTypeKey.String(errorType))
		span.SetStatus(codes.Error, errorType)
	}
}

const (
	maxKinds      = 100
	maxKindLength = 128
)

// A kindSet bounds the kinds that are reported, since producers choose them.
type kindSet struct {
	mu    sync.Mutex
	known map[string]bool
}

// label returns the kind if it is known or can be added. Only a kind that a handler
// has had is added, so that stray messages cannot use up the places.
func (s *kindSet) label(kind string, outcome dedup.Outcome) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[kind] {
		return kind
	}
	handled := slices.Contains([]dedup.Outcome{dedup.Processed, dedup.Duplicate, dedup.Failed, dedup.Deferred}, outcome)
	if !handled || len(s.known) == maxKinds || len(kind) > maxKindLength || !utf8.ValidString(kind) {
		return other
	}
	if s.known == nil {
		s.known = map[string]bool{}
	}
	s.known[strings.Clone(kind)] = true
	return kind
}
