package dedup

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
)

// List yields the unfinished records that are in any of the states, or all of them if no
// state is given, in no particular order. It ends at the first error.
//
// The store, or one that it reveals through a method Unwrap() Store, needs this method,
// which yields every record whose status is not [StatusCompleted]:
//
//	Scan(ctx context.Context) iter.Seq2[Record, error]
func (r Repairs) List(ctx context.Context, states ...State) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		store, err := findScanner(r.Store)
		if err := errors.Join(err, checkListable(states)); err != nil {
			yield(Record{}, err)
			return
		}
		now := time.Now()
		for record, err := range store.Scan(ctx) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			state := record.State(now)
			wanted := state != StateAbsent && (len(states) == 0 || slices.Contains(states, state))
			if wanted && !yield(record, nil) {
				return
			}
		}
	}
}

type recordScanner interface {
	Scan(ctx context.Context) iter.Seq2[Record, error]
}

func findScanner(store Store) (recordScanner, error) {
	for {
		switch s := store.(type) {
		case recordScanner:
			return s, nil
		case interface{ Unwrap() Store }:
			store = s.Unwrap()
		default:
			return nil, fmt.Errorf("the store %T cannot list its records, as it has no method Scan", store)
		}
	}
}

// checkListable refuses a state that no scan yields, as an empty list would mislead.
func checkListable(states []State) error {
	listable := []State{StateRunning, StateStuck, StateDoubt, StateFailing, StateReady, StateCommitted, StateUnknown}
	for _, state := range states {
		if !slices.Contains(listable, state) {
			return fmt.Errorf("records in state %q cannot be listed; the choices are %v", state, listable)
		}
	}
	return nil
}
