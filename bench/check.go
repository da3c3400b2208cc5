package main

import (
	"fmt"
	"maps"
	"strconv"
)

// check returns an error unless every message of that many rounds had its effect
// exactly once, and has a completed record.
func (r *rig) check(rounds int) error {
	got, want := map[string]int{}, map[string]int{}
	for round := range rounds {
		for i := range r.batch {
			switch r.function {
			case "payments":
				want[fmt.Sprintf("o-%d-%d", round, i)] += amount(round, i)
			case "inventory":
				want[fmt.Sprint("stock#s-", i%r.items)] += amount(round, i)
			case "ledger":
				want[fmt.Sprint("account#a-", i%r.items)] += amount(round, i)
			}
		}
	}
	for _, a := range r.provider.Attempts() {
		got[a.Order] += int(a.AmountCents)
	}
	for _, item := range r.tables.Items(dataTable) {
		id := item["id"].S
		n, err := strconv.Atoi(item["available"].N + item["balance_cents"].N)
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		got[id] = n
		if r.function == "inventory" {
			got[id] = initialStock - n
		}
	}
	completed := 0
	for _, item := range r.tables.Items(recordTable) {
		if item["status"].S == "COMPLETED" {
			completed++
		}
	}
	switch {
	case !maps.Equal(got, want):
		return fmt.Errorf("the effects are %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
	case completed != rounds*r.batch:
		return fmt.Errorf("%d records are completed, want %d", completed, rounds*r.batch)
	}
	return nil
}
