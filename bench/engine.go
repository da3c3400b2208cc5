package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

// An EngineRow is the CPU that a message costs the engine, in µs, beside that of decoding it.
type EngineRow struct {
	Batch                     int
	Engine, Routed, Unmarshal float64 // Routed is with a router and one middleware
}

const engineMessages = 10_000

type order struct {
	OrderID  string `json:"order_id"`
	Customer struct{ Name, Email, Street, City, Country string }
	Lines    []struct {
		SKU, Title string
		Quantity   int
		PriceCents int64 `json:"price_cents"`
	}
	Placed time.Time
}

// orderBodies returns orders of 1 KB each.
func orderBodies(n int) []string {
	lines := strings.Repeat(`,{"sku":"widget-0042","title":"Brass widget, 12 mm","quantity":3,"price_cents":1999}`, 10)[1:]
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"type":"placed","order_id":"o-%08d","customer":{"name":"Example Ltd","email":"orders@example.com",`+
			`"street":"1 High St","city":"Leeds","country":"GB"},"lines":[%s],"placed":"2026-01-02T03:04:05Z"}`, i, lines)
	}
	return bodies
}

// measureEngine runs leased mode on the in-memory store, whose cost is counted too.
func measureEngine(ctx context.Context, repeats int) (rows []EngineRow, err error) {
	all := deduptest.Batch(orderBodies(engineMessages)...).Deliveries
	sizes := []int{10, 100, 1000, 10_000}
	samples := make([][3][]float64, len(sizes))
	for n := range repeats * len(sizes) { // They take turns, as the machine's speed drifts.
		i := n % len(sizes)
		for j, work := range []func() error{
			func() error { return process(ctx, plainConsumer, all, sizes[i]) },
			func() error { return process(ctx, routedConsumer, all, sizes[i]) },
			func() error { return decode(all) },
		} {
			cpu, err := cpuPerMessage(work)
			if err != nil {
				return nil, err
			}
			samples[i][j] = append(samples[i][j], cpu)
		}
	}
	for i, size := range sizes {
		rows = append(rows, EngineRow{size, median(samples[i][0]), median(samples[i][1]), median(samples[i][2])})
	}
	return rows, nil
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

func decode(all []dedup.Delivery) error {
	for _, d := range all {
		err := json.Unmarshal(d.Payload, new(order))
		if err != nil {
			return err
		}
	}
	return nil
}

func emptyMode() dedup.Mode {
	return dedup.Leased(new(deduptest.Store), func(context.Context, dedup.Message[order]) error { return nil })
}

func plainConsumer() (*dedup.Consumer, error) {
	return dedup.New(dedup.Config{Name: "orders", Key: dedup.Field("order_id")}, emptyMode())
}

func routedConsumer() (*dedup.Consumer, error) {
	pass := func(ctx context.Context, _ dedup.Delivery, next func(context.Context) dedup.Result) { next(ctx) }
	return dedup.NewRouter(dedup.Config{Name: "orders", Kind: dedup.Field("type"), Middleware: []dedup.Middleware{pass}},
		dedup.On("placed", dedup.Field("order_id"), emptyMode()),
		dedup.On("cancelled", dedup.Field("order_id"), emptyMode()))
}

func process(ctx context.Context, newConsumer func() (*dedup.Consumer, error), all []dedup.Delivery, size int) error {
	consumer, err := newConsumer()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for batch := range slices.Chunk(all, size) {
		for _, r := range consumer.Process(ctx, dedup.Batch{Deliveries: batch}) {
			if r.Outcome != dedup.Processed {
				return fmt.Errorf("message %s was %s", r.MessageID, r.Outcome)
			}
		}
	}
	return nil
}

func cpuPerMessage(f func() error) (float64, error) {
	runtime.GC()
	before, _, err := resources(os.Getpid())
	if err != nil {
		return 0, err
	}
	if err := f(); err != nil {
		return 0, err
	}
	after, _, err := resources(os.Getpid())
	return (after - before).Seconds() * 1e6 / engineMessages, err
}
