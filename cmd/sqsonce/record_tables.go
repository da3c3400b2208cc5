package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

const layoutHelp = "the records' `LAYOUT`, such as key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl"

// A place is where a consumer keeps its records.
type place struct {
	Table, Layout string

	infer bool // an empty Layout is to be worked out from the table, not taken for the default
}

// placeIn finds consumer x's records in a stack's outputs. Beside DedupTableName, an
// XTableName with no layout is taken to hold the consumer's own data.
func placeIn(outputs map[string]string, x string) place {
	own := place{Table: outputs[x+"TableName"], Layout: outputs[x+"TableLayout"]}
	shared := place{Table: outputs["DedupTableName"], Layout: outputs["DedupTableLayout"]}
	if own.Table != "" && (own.Layout != "" || shared.Table == "") {
		return own
	}
	return shared
}

func (t *target) registerLayout(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&t.layout, "layout", "", layoutHelp)
	_ = cmd.RegisterFlagCompletionFunc("layout", cobra.NoFileCompletions) // fails only for a missing flag
}

// overridePlaces applies --table and --layout. A layout that was found stays with its table.
func (t *target) overridePlaces(consumers []consumer) error {
	if t.table != "" {
		chosen := place{Table: t.table, infer: t.function != ""}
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

func (p place) layout(ctx context.Context, cfg aws.Config) (recorditem.Layout, error) {
	if p.infer && p.Layout == "" {
		return records.InferLayout(ctx, cfg, p.Table)
	}
	return recorditem.ParseLayout(p.Layout)
}

// openTables opens the consumers' tables, in the order of [places].
func openTables(ctx context.Context, cfg aws.Config, consumers []consumer) ([]*records.Table, error) {
	var tables []*records.Table
	for _, p := range places(consumers) {
		layout, err := p.layout(ctx, cfg)
		if unknown, ok := errors.AsType[*records.UnknownLayoutError](err); ok {
			return nil, fmt.Errorf("%w; give %s with the consumer's own values, or save that with sqsonce use", err, unknown.Flag)
		} else if err != nil {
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
	cfg, consumers, err := t.resolveAnyName(ctx)
	if err != nil {
		return cfg, nil, err
	}
	consumers = slices.DeleteFunc(consumers, func(c consumer) bool { return c.Table == "" })
	if len(consumers) == 0 {
		return cfg, nil, t.lacksTable()
	}
	return cfg, consumers, nil
}

// resolveAnyName is resolve, but with --table it takes a name that the stack's outputs
// lack, such as a route's own. A command cannot leave out a stack that is saved.
func (t *target) resolveAnyName(ctx context.Context) (aws.Config, []consumer, error) {
	if t.stack == "" || t.table == "" || t.consumer == "" {
		return t.resolve(ctx)
	}
	whole := *t
	whole.consumer = ""
	cfg, consumers, err := whole.resolve(ctx)
	if err != nil {
		return cfg, nil, err
	}
	if slices.ContainsFunc(consumers, func(c consumer) bool { return c.owns(t.consumer) }) {
		return t.resolve(ctx) // its own outputs may give a layout that differs from the others'
	}
	return cfg, []consumer{{Name: t.consumer, place: consumers[0].place}}, nil
}

func (t *target) lacksTable() error {
	what := "no table of records is known"
	switch {
	case t.stack != "":
		what = "stack " + t.stack + " has no output DedupTableName"
	case t.function != "":
		what = "function " + t.function + " shows no DEDUP_TABLE"
	}
	return t.lacks(what, "--table NAME")
}
