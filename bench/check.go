package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// check returns an error unless every message of that many rounds had its effect
// exactly once, and has a completed record.
func (r *rig) check(ctx context.Context, rounds int) error {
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
	completed := 0
	err := errors.Join(r.scan(ctx, r.data, func(text func(string) string) {
		if n, err := strconv.Atoi(text("available")); err == nil {
			got[text("id")] = initialStock - n
		} else {
			got[text("id")], _ = strconv.Atoi(text("balance_cents"))
		}
	}), r.scan(ctx, r.records, func(text func(string) string) {
		if text("status") == "COMPLETED" {
			completed++
		}
	}))
	switch {
	case err != nil:
		return err
	case !maps.Equal(got, want):
		return fmt.Errorf("the effects are %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
	case completed != rounds*r.batch:
		return fmt.Errorf("%d records are completed, want %d", completed, rounds*r.batch)
	}
	return nil
}

// scan gives visit the text of each item's strings and numbers.
func (r *rig) scan(ctx context.Context, table string, visit func(text func(attribute string) string)) error {
	for pages := dynamodb.NewScanPaginator(r.db, &dynamodb.ScanInput{TableName: &table}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			visit(func(attribute string) string {
				switch v := item[attribute].(type) {
				case *types.AttributeValueMemberS:
					return v.Value
				case *types.AttributeValueMemberN:
					return v.Value
				}
				return ""
			})
		}
	}
	return nil
}
