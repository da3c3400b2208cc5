package records

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// An UnknownLayoutError means that a table has a sort key, so that its description
// does not show what the records' keys hold.
type UnknownLayoutError struct {
	Table string
	Flag  string // as from [Schema.Flag]
}

func (e *UnknownLayoutError) Error() string {
	return fmt.Sprintf("table %s has a sort key, and only the consumer's code says what the records' keys hold", e.Table)
}

// InferLayout works out a layout from a table's key and its TTL attribute. It cannot
// see a prefix. What a role may not read is left as the default.
func InferLayout(ctx context.Context, cfg aws.Config, name string) (recorditem.Layout, error) {
	var l recorditem.Layout
	t := &Table{client: dynamodb.NewFromConfig(cfg), name: name}
	schema, err := t.schema(ctx)
	if err != nil {
		return l, t.failed("describing", err)
	}
	ttl, _, err := t.ttlAttribute(ctx)
	if err != nil {
		return l, t.failed("describing", err)
	}
	if schema.Sort != "" {
		return l, &UnknownLayoutError{Table: name, Flag: schema.Flag(ttl)}
	}
	if schema.Partition != recorditem.ID {
		l.KeyAttr = schema.Partition
	}
	if ttl != "" && ttl != recorditem.Expires {
		l.ExpiryAttr, err = t.expiryInUse(ctx, ttl)
	}
	return l, err
}

// expiryInUse returns the TTL attribute, unless some records show that the consumer
// writes the default one all the same.
func (t *Table) expiryInUse(ctx context.Context, ttl string) (string, error) {
	out, err := t.client.Scan(ctx, &dynamodb.ScanInput{TableName: &t.name, Limit: aws.Int32(100)})
	if err != nil {
		return "", t.failed("scanning", err)
	}
	writesDefault := slices.ContainsFunc(out.Items, func(it item) bool {
		return it[recorditem.Status] != nil && it[recorditem.Expires] != nil && it[ttl] == nil
	})
	if writesDefault {
		return recorditem.Expires, nil
	}
	return ttl, nil
}

// Consumers returns the names under which one page of the table has records.
func (t *Table) Consumers(ctx context.Context) ([]string, Coverage, error) {
	var names []string
	coverage, err := t.Scan(ctx, Query{States: Stored(), MaxItems: pageSize}, func(e Entry) bool {
		if e.Type == Message && e.Consumer != e.ID {
			names = append(names, e.Consumer)
		}
		return true
	})
	slices.Sort(names)
	return slices.Compact(names), coverage, err
}
