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
	Batch             int
	Engine, Unmarshal float64
}

const engineMessages = 20_000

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
		bodies[i] = fmt.Sprintf(`{"order_id":"o-%08d","customer":{"name":"Example Ltd","email":"orders@example.com",`+
			`"street":"1 High St","city":"Leeds","country":"GB"},"lines":[%s],"placed":"2026-01-02T03:04:05Z"}`, i, lines)
	}
	return bodies
}

// measureEngine runs leased mode on the in-memory store, whose cost is counted too.
func measureEngine(ctx context.Context, repeats int) (rows []EngineRow, err error) {
	all := deduptest.Batch(orderBodies(engineMessages)...).Deliveries
	sizes := []int{10, 100, 1000, 10_000}
	engine := make([][]float64, len(sizes))
	unmarshal := make([][]float64, len(sizes))
	for n := range repeats * len(sizes) { // in turn, as the machine's speed drifts
		i := n % len(sizes)
		whole, err := cpuPerMessage(func() error { return process(ctx, all, sizes[i]) })
		if err != nil {
			return nil, err
		}
		decoding, err := cpuPerMessage(func() (err error) {
			for j := 0; j < len(all) && err == nil; j++ {
				err = json.Unmarshal(all[j].Payload, new(order))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		engine[i] = append(engine[i], whole)
		unmarshal[i] = append(unmarshal[i], decoding)
	}
	for i, size := range sizes {
		slices.Sort(engine[i])
		slices.Sort(unmarshal[i])
		rows = append(rows, EngineRow{size, engine[i][repeats/2], unmarshal[i][repeats/2]})
	}
	return rows, nil
}

func process(ctx context.Context, all []dedup.Delivery, size int) error {
	consumer, err := dedup.New(dedup.Config{Name: "orders", Key: dedup.Field("order_id")},
		dedup.Leased(new(deduptest.Store), func(context.Context, dedup.Message[order]) error { return nil }))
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
