package dedup_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func ExampleRepairs_List() {
	ctx := context.Background()
	store := new(deduptest.Store)
	inDoubt := dedup.Record{ID: "payments#p-7", Status: dedup.StatusReleased, Doubt: true}
	if err := store.Swap(ctx, dedup.Write{Record: inDoubt}); err != nil {
		log.Fatal(err)
	}

	repairs := dedup.Repairs{Store: store}
	for record, err := range repairs.List(ctx, dedup.StateStuck, dedup.StateDoubt) {
		if err != nil {
			log.Fatal(err)
		}
		// The payment provider has no such charge, so the message may run again.
		fmt.Println(record.ID, repairs.MarkRetry(ctx, record))
	}
	// Output: payments#p-7 <nil>
}

func TestListSaysWhatItCannotDo(t *testing.T) {
	firstError := func(store dedup.Store, states ...dedup.State) error {
		for _, err := range (dedup.Repairs{Store: store}).List(t.Context(), states...) {
			return err
		}
		return nil
	}
	mentions(t, firstError(struct{ dedup.Store }{new(deduptest.Store)}), "no method Scan")
	mentions(t, firstError(new(deduptest.Store), dedup.StateDone), "cannot be listed")
}

func TestAForgottenKeyRunsAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		repairs := dedup.Repairs{Store: r.store}
		r.expect(r.leased(failing(nil)), orders("A"), "processed")
		seen := r.record("A")
		equal(r.T, "error", repairs.Forget(r.Context(), seen), nil)
		r.expect(r.leased(failing(nil)), orders("A"), "processed")
		equal(r.T, "ErrChanged", errors.Is(repairs.Forget(r.Context(), seen), dedup.ErrChanged), true)

		r.overwrite("A", func(rec *dedup.Record) { rec.Status = dedup.StatusCommitted })
		mentions(r.T, repairs.Forget(r.Context(), r.record("A")), "is committed")
	})
}
