package main

import (
	"path/filepath"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func TestAFunctionThatDoesNothingFailsTheCheck(t *testing.T) {
	certificate, err := newCertificate(filepath.Join(t.TempDir(), "certificate.pem"))
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads()[:3] {
		r := newRig(certificate, w, contender{})
		t.Cleanup(r.close)
		if r.check(1) == nil {
			t.Errorf("%s passed with no effects", w.name)
		}
	}
}

func BenchmarkEngine(b *testing.B) { benchmarkEngine(b, plainConsumer) }

func BenchmarkRouter(b *testing.B) { benchmarkEngine(b, routedConsumer) }

func benchmarkEngine(b *testing.B, newConsumer func() (*dedup.Consumer, error)) {
	all := deduptest.Batch(orderBodies(engineMessages)...).Deliveries
	for b.Loop() {
		if err := process(b.Context(), newConsumer, all, 10); err != nil {
			b.Fatal(err)
		}
	}
}
