package dynamostore_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

// TestKindsStepsAndMarksOfFormat1AreHonoured redelivers messages to a table that holds
// those forms. The fixture must never change, nor what these cases expect.
func TestKindsStepsAndMarksOfFormat1AreHonoured(t *testing.T) {
	f := setUp(t)
	f.seedFrom("testdata/format1-identity.json")
	steps, err := dedup.NewSteps(f.Store, dedup.StepConfig{Now: now})
	if err != nil {
		t.Fatal(err)
	}
	ranAgain := errors.New("ran again")
	mode := dedup.Leased(f.Store, func(ctx context.Context, m dedup.Message[order]) error {
		if m.Body.ID != "stepped" {
			return ranAgain
		}
		_, err := dedup.Do(ctx, steps, dedup.Step{Name: "charge", Key: m.Body.ID}, func(context.Context, dedup.Attempt) (int, error) { return 0, ranAgain })
		if err != nil {
			return err
		}
		return dedup.ErrIgnore
	})
	records, err := f.Get(t.Context(), []string{"shop#stepped"})
	if got := records["shop#stepped"].Steps; err != nil || got != "step:charge#stepped" {
		t.Errorf("the steps are %q, %v", got, err)
	}
	var byEnvelope dedup.Key
	for _, c := range []struct {
		source                    dedup.Key
		body, kind, arrival, want string
	}{
		{byEnvelope, `{"id":"wrapped"}`, "Order #Paid", "", "duplicate"},
		{byEnvelope, `{"id":"wrapped"}`, "Refunded", "", "conflict"},
		{dedup.Attribute("type"), `{"id":"named"}`, "Paid", "", "duplicate"},
		{dedup.Attribute("type"), `{"id":"named"}`, "Refunded", "", "conflict"},
		{byEnvelope, `{"id":"stepped","quantity":2}`, "Paid", "", "conflict"},
		{byEnvelope, `{"id":"stepped"}`, "Refunded", "", "conflict"},
		{byEnvelope, `{"id":"stepped"}`, "Paid", "", "ignored"},
		{byEnvelope, `{"id":"settled"}`, "", "first", "permanent"},
		{byEnvelope, `{"id":"settled"}`, "", "redriven", "failed"},
	} {
		consumer, err := dedup.New(dedup.Config{Name: "shop", Key: dedup.Field("id"), Kind: c.source, Now: now, Logger: slog.New(slog.DiscardHandler)}, mode)
		if err != nil {
			t.Fatal(err)
		}
		b := deduptest.OrderedBatch(c.body)
		d := &b.Deliveries[0]
		d.Receives = 2
		d.Kind = c.kind
		d.Attributes = map[string]string{"type": c.kind}
		d.ArrivalID = c.arrival
		expect(t, consumer, b, c.want)
	}
}
