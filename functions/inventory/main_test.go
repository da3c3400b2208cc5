package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func TestOrdersTakeStockAsIfOneByOne(t *testing.T) {
	cfg := awstest.Config(t)
	inv := inventory{table: awstest.Table(t, cfg)}
	awstest.PutNumber(t, cfg, inv.table, "stock#widget", "available", "10")
	awstest.PutNumber(t, cfg, inv.table, "stock#7", "available", "1")
	consumer, err := dedup.New(settings(), dedup.Grouped(dynamostore.New(cfg, awstest.Table(t, cfg)), inv.reserve))
	if err != nil {
		t.Fatal(err)
	}

	var payloads, want []string
	for _, c := range [][2]string{
		{`{"order_id":"o-1","sku":"widget","quantity":6,"note":"unknown fields are fine"}`, "processed"},
		{`{"order_id":"o-2","sku":"widget","quantity":5}`, "rejected: permanent"},
		{`{"order_id":"o-3","sku":"widget","quantity":-5}`, "rejected: permanent"},
		{`{"order_id":"o-4","sku":"widget","quantity":9223372036854775807}`, "rejected: permanent"},
		{`{"order_id":5,"sku":"widget","quantity":3}`, "processed"},
		{`{"order_id":"5","sku":"widget","quantity":3}`, "duplicate"},
		{`{"order_id":"o-6","sku":7,"quantity":1}`, "processed"},
		{`{"order_id":"o-7","sku":"unheard-of","quantity":1}`, "rejected: permanent"},
		{`{"order_id":"o-8","quantity":1}`, "rejected: permanent"},
	} {
		payloads, want = append(payloads, c[0]), append(want, c[1])
	}
	if got := deduptest.Outcomes(consumer.Process(t.Context(), deduptest.Batch(payloads...))); !slices.Equal(got, want) {
		t.Errorf("outcomes are %q, want %q", got, want)
	}
	for id, want := range map[string]string{"stock#widget": "1", "stock#7": "0", "stock#unheard-of": ""} {
		if got := awstest.Number(t, cfg, inv.table, id, "available"); got != want {
			t.Errorf("%s has %q available, want %q", id, got, want)
		}
	}
}

func TestStockIsExactUnderFaults(t *testing.T) {
	cfg := awstest.Config(t)
	orders := deduptest.Batch(
		`{"order_id":"o-1","sku":"widget","quantity":6}`, // a repeat would find too little left
		`{"order_id":"o-2","sku":"widget","quantity":1}`, // a repeat would go through
		`{"order_id":"o-3","sku":"widget","quantity":11}`,
	)
	deduptest.Prove(t, settings(), orders, func(r *deduptest.Run) (dedup.Mode, func() error) {
		inv := inventory{table: awstest.Table(t, cfg)}
		awstest.PutNumber(t, cfg, inv.table, "stock#widget", "available", "10")
		store := deduptest.Faulty(dynamostore.New(cfg, awstest.Table(t, cfg)))
		return r.PerWorker(func() dedup.Mode { return dedup.Grouped(store, inv.reserve) }), func() error {
			if got := awstest.Number(t, cfg, inv.table, "stock#widget", "available"); got != "3" {
				return fmt.Errorf("%s are available, want 3", got)
			}
			return nil
		}
	})
}
