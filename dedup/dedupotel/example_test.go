package dedupotel_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dedupotel"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func ExampleInstrument() {
	// A real program sets the global providers, and needs no option.
	exporter := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))

	cfg := dedup.Config{Name: "shipping", Key: dedup.Field("id"), Logger: slog.New(slog.DiscardHandler)}
	cfg = dedupotel.Instrument(cfg, dedupotel.WithTracerProvider(provider))
	consumer, err := dedup.New(cfg, dedup.Leased(new(deduptest.Store), func(ctx context.Context, _ dedup.Message[struct{}]) error {
		_, span := provider.Tracer("shipping").Start(ctx, "book a courier")
		defer span.End()
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}

	batch := deduptest.Batch(`{"id":"o-1"}`)
	batch.Deliveries[0].Queue = "arn:aws:sqs:us-east-1:000000000000:orders"
	consumer.Process(context.Background(), batch)
	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name)
	}
	// Output:
	// book a courier
	// process orders
	// process orders
}
