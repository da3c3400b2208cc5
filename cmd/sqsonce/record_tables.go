package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

const layoutHelp = "the records' `LAYOUT`, such as key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl"

// A place is where a consumer keeps its records.
type place struct{ Table, Layout string }

// placeIn finds consumer x's records in a stack's outputs. Beside DedupTableName, an
// XTableName with no layout is taken to hold the consumer's own data.
func placeIn(outputs map[string]string, x string) place {
	own := place{outputs[x+"TableName"], outputs[x+"TableLayout"]}
	shared := place{outputs["DedupTableName"], outputs["DedupTableLayout"]}
	if own.Table != "" && (own.Layout != "" || shared.Table == "") {
		return own
	}
	return shared
}

func (t *target) registerLayout(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&t.layout, "layout", "", layoutHelp)
	_ = cmd.RegisterFlagCompletionFunc("layout", cobra.NoFileCompletions) // fails only for a missing flag
}

// overridePlaces applies --table and --layout. A stack's layout stays with its table.
func (t *target) overridePlaces(consumers []consumer) error {
	if t.table != "" {
		chosen := place{Table: t.table}
		if i := slices.IndexFunc(consumers, func(c consumer) bool { return c.Table == t.table }); i >= 0 {
			chosen = consumers[i].place
		}
		for i := range consumers {
			consumers[i].place = chosen
		}
	}
	if t.layout == "" {
		return nil
	}
	if len(places(consumers)) > 1 {
		return fmt.Errorf("stack %s has several tables; say which --layout is for with --consumer or --table", t.stack)
	}
	for i := range consumers {
		consumers[i].Layout = t.layout
	}
	return nil
}

// places lists each of the consumers' places once.
func places(consumers []consumer) []place {
	var all []place
	for _, c := range consumers {
		if c.Table != "" && !slices.Contains(all, c.place) {
			all = append(all, c.place)
		}
	}
	return all
}

// openTables opens the consumers' tables, in the order of [places].
func openTables(ctx context.Context, cfg aws.Config, consumers []consumer) ([]*records.Table, error) {
	var tables []*records.Table
	for _, p := range places(consumers) {
		layout, err := recorditem.ParseLayout(p.Layout)
		if err != nil {
			return nil, err
		}
		table, err := records.Open(ctx, cfg, p.Table, layout)
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, nil
}

// resolveTables is resolve for the consumers that have a table. There is at least one.
func (t *target) resolveTables(ctx context.Context) (aws.Config, []consumer, error) {
	cfg, consumers, err := t.resolve(ctx)
	if err != nil {
		return cfg, nil, err
	}
	consumers = slices.DeleteFunc(consumers, func(c consumer) bool { return c.Table == "" })
	if len(consumers) == 0 {
		return cfg, nil, fmt.Errorf("stack %s has no output DedupTableName; give --table", t.stack)
	}
	return cfg, consumers, nil
}
