package dedup_test

import (
	"context"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
)

// chargeThen returns a handler that runs a step under key, with no input, and then fails with err.
func chargeThen(r *rig, key string, err error) handler {
	steps, _ := dedup.NewSteps(r.store, dedup.StepConfig{})
	return func(ctx context.Context, _ message) error {
		_, stepErr := dedup.Do(ctx, steps, dedup.Step{Name: "charge", Key: key}, func(context.Context, dedup.Attempt) (int, error) {
			r.ran("charge")
			return 1, nil
		})
		if stepErr != nil {
			return stepErr
		}
		return err
	}
}

func TestAStepWithNoInputRefusesACorrectedMessage(t *testing.T) {
	singleRecordingModes(t, func(r *rig, worker maker) {
		r.expect(worker(r, chargeThen(r, "A", errBoom)), orders("A=10"), "failed")
		equal(r.T, "steps", r.record("A").Steps, "step:charge#A")
		result := r.expect(worker(r, chargeThen(r, "A", nil)), redelivered(orders("A=99")), "rejected:conflict")[0]
		equal(r.T, "step", result.StepID, "step:charge#A")
		r.expect(worker(r, chargeThen(r, "A", nil)), redelivered(orders("A=10")), "processed")
		r.wantRuns("A charge A A")
	})
}

func TestMessagesCanShareAStepWithNoInput(t *testing.T) {
	singleRecordingModes(t, func(r *rig, worker maker) {
		c := worker(r, chargeThen(r, "customer", nil))
		r.expect(c, fifo("A1=1 A2=2"), "processed processed")
		r.wantRuns("A1 charge A2")
		equal(r.T, "steps", r.record("A2").Steps, "step:charge#customer")
	})
}
