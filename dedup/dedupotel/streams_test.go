package dedupotel_test

import (
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/internal/stream"
)

func TestStreamsAreNamedAndLinked(t *testing.T) {
	const plain = `{"id":"a"}`
	for _, tc := range []struct {
		source                               stream.Source
		stream, payload, system, destination string
	}{
		{stream.Kafka, "orders.v1", plain, "kafka", "orders.v1"},
		{stream.Kafka, "orders.v1", deduptest.SNS(plain), "kafka", "orders.v1"},
		{stream.Kinesis, "arn:aws:kinesis:us-east-1:000000000000:stream/clicks", plain, "aws_kinesis", "clicks"},
		{stream.Kinesis, "arn:aws:kinesis:us-east-1:000000000000:stream/clicks/consumer/fan:17", plain, "aws_kinesis", "clicks"},
		{stream.DynamoDB, "arn:aws:dynamodb:us-east-1:000000000000:table/stock/stream/2026-01-01T00:00:00.000", plain, "aws_dynamodb", "stock"},
	} {
		r := newRig(t, dedup.Config{})
		consumer, err := dedup.NewRouter(r.cfg, anyKind(dedup.Leased(new(deduptest.Store), succeed)))
		if err != nil {
			t.Fatal(err)
		}
		runner, err := stream.NewRunner(consumer, stream.Config{Client: &r.sqs, DeadLetterURL: queueURL + "dead"})
		if err != nil {
			t.Fatal(err)
		}
		record := stream.Record{
			ID: "first", Source: tc.source, Stream: tc.stream, Payload: []byte(tc.payload),
			Headers: []stream.Header{{Name: []byte("traceparent"), Value: []byte(traceparent)}},
		}
		if _, err := runner.Run(t.Context(), stream.Batch{Records: []stream.Record{record}}); err != nil {
			t.Fatal(err)
		}

		want(t, "the spans", len(r.spans.GetSpans()), 2)
		for _, span := range r.spans.GetSpans() {
			want(t, "the name", span.Name, "process "+tc.destination)
			want(t, "the system", valueOf(span.Attributes, "messaging.system"), tc.system)
			want(t, "the destination", valueOf(span.Attributes, "messaging.destination.name"), tc.destination)
			if len(span.Links) != 1 || span.Links[0].SpanContext.TraceID().String() != producerTrace {
				t.Errorf("a span for %s has the links %v", tc.payload, span.Links)
			}
		}
		for _, name := range []string{"messaging.client.consumed.messages", "messaging.process.duration"} {
			want(t, name, r.counts(name, "messaging.system")[tc.system], 1)
		}
	}
}
