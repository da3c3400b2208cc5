package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/wiring"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// fromFunction finds a consumer from its function's mappings and environment.
func (t *target) fromFunction(ctx context.Context, cfg aws.Config) (consumer, error) {
	f, err := wiring.Read(ctx, cfg, t.function)
	if err != nil {
		return consumer{}, err
	}
	if f.Encrypted {
		t.note("The environment of %s cannot be read without kms:Decrypt, so its table, layout and DLQ_URL are not known.", f.Name)
	}
	c := consumer{
		Function: f.Name, invoked: f.Name, QueueURL: only(f.Queues), DLQURL: f.DeadLetterURL,
		place: place{Table: cmp.Or(f.Table, t.table), Layout: f.Layout, infer: true},
	}
	isChosen := func(queueARN string) bool {
		return t.queue == queueARN || strings.HasSuffix(queueARN, ":"+t.queue) || sqsapi.IsURLOf(t.queue, queueARN)
	}
	switch {
	case t.tableOnly:
	case len(f.Queues) == 0:
		c.DLQURL = cmp.Or(c.DLQURL, only(f.OnFailure))
	case t.queue == "" && len(f.Queues) > 1:
		return c, t.lacks(fmt.Sprintf("function %s reads several queues (%s)", f.Name, strings.Join(f.Queues, ", ")), "--queue QUEUE")
	case t.queue != "" && !slices.ContainsFunc(f.Queues, isChosen):
		c.DLQURL = "" // it belongs to the function's own queues
	}
	return c, nil
}

// only returns the list's element if it has just one.
func only(list []string) string {
	if len(list) != 1 {
		return ""
	}
	return list[0]
}

// withNames returns consumers under whose names a key can be looked up. AWS does not
// show the name of a function's consumer, so a command that only reads tries the names
// in its table. Those may be other functions', which is why a change must be told.
func (t *target) withNames(ctx context.Context, cfg aws.Config, consumers []consumer) ([]consumer, error) {
	if consumers[0].Name != "" {
		return consumers, nil
	}
	if t.function == "" {
		return nil, errors.New("a key needs --consumer, which sqsonce use can save; or give a record id, such as 'payments#o-1'")
	}
	tables, err := openTables(ctx, cfg, consumers)
	if err != nil {
		return nil, err
	}
	names, coverage, err := tables[0].Consumers(ctx)
	if err != nil || len(names) == 0 {
		return nil, errors.Join(err, t.lacksName())
	}
	if t.changes {
		return nil, fmt.Errorf("%w\nThe table has records of %s", t.lacksName(), strings.Join(names, ", "))
	}
	if !coverage.Complete {
		t.note("Only the consumers in the table's first %d items were tried, as %v", coverage.Scanned, t.lacksName())
	}
	named := slices.Repeat(consumers, len(names))
	for i, name := range names {
		named[i].Name = name
	}
	return named, nil
}

func (t *target) lacksName() error {
	return t.lacks("the consumer's name is only in its code", "--consumer NAME")
}
