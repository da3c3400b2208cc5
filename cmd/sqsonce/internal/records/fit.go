package records

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// A Schema is a table's primary key. It is zero if the table could not be described.
type Schema struct {
	Partition, Sort string
	NotString       string // a key attribute that has another type
}

// SchemaOf reads the primary key from a description, which may be nil.
func SchemaOf(d *types.TableDescription) Schema {
	var s Schema
	if d == nil {
		return s
	}
	for _, key := range d.KeySchema {
		if key.KeyType == types.KeyTypeHash {
			s.Partition = aws.ToString(key.AttributeName)
		} else {
			s.Sort = aws.ToString(key.AttributeName)
		}
	}
	for _, a := range d.AttributeDefinitions {
		name := aws.ToString(a.AttributeName)
		if a.AttributeType != types.ScalarAttributeTypeS && (name == s.Partition || name == s.Sort) {
			s.NotString = name
		}
	}
	return s
}

// Fits reports whether the layout names these keys, or they are not known.
func (s Schema) Fits(l recorditem.Layout) bool {
	partition, sort := l.Keys()
	return s == Schema{} || s == Schema{Partition: partition, Sort: sort}
}

func (s Schema) String() string {
	if s.Sort == "" {
		return fmt.Sprintf("the partition key %q and no sort key", s.Partition)
	}
	return fmt.Sprintf("the partition key %q and the sort key %q", s.Partition, s.Sort)
}

// Flag shows the --layout for these keys and a TTL attribute, which may be empty.
// What only the consumer's code can tell is left in capitals.
func (s Schema) Flag(ttl string) string {
	l := recorditem.Layout{KeyAttr: s.Partition, SortKeyAttr: s.Sort, ExpiryAttr: ttl}
	if s.Sort != "" {
		l.KeyPrefix = "PREFIX"
		l.StaticSKValue = "VALUE"
	}
	return layoutFlag(l)
}

func layoutFlag(l recorditem.Layout) string {
	return "--layout '" + strings.ReplaceAll(l.String(), "'", "%27") + "'"
}

// checkFit refuses a table that the layout does not describe. A role need not be
// allowed to describe the table, so a check that DynamoDB refuses is left out.
func (t *Table) checkFit(ctx context.Context, l recorditem.Layout) error {
	schema, err := t.schema(ctx)
	if err != nil {
		return t.failed("describing", err)
	}
	ttl, off, err := t.ttlAttribute(ctx)
	if err != nil {
		return t.failed("describing", err)
	}
	t.ttlOff = off
	switch {
	case schema.NotString != "":
		return fmt.Errorf("table %s is not a table of records: its key %q is not a string", t.name, schema.NotString)
	case !schema.Fits(l):
		return fmt.Errorf("table %s has %v, so it is not a table of records as they are laid out here; give the consumer's dynamostore.Layout, such as %s", t.name, schema, schema.Flag(ttl))
	case l.ExpiryAttr == "" && ttl != "" && ttl != recorditem.Expires:
		l.ExpiryAttr = ttl
		return fmt.Errorf("table %s has its TTL on %q; give %s, or expiry=%s if the consumer does write that", t.name, ttl, layoutFlag(l), recorditem.Expires)
	}
	return nil
}

func (t *Table) schema(ctx context.Context) (Schema, error) {
	out, err := t.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.name})
	if err != nil {
		return Schema{}, unlessRefusal(err)
	}
	return SchemaOf(out.Table), nil
}

// ttlAttribute returns no name if TTL is off, or cannot be read.
func (t *Table) ttlAttribute(ctx context.Context) (name string, off bool, err error) {
	out, err := t.client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &t.name})
	if err != nil {
		return "", false, unlessRefusal(err)
	}
	d := out.TimeToLiveDescription
	if d == nil || d.TimeToLiveStatus != types.TimeToLiveStatusEnabled && d.TimeToLiveStatus != types.TimeToLiveStatusEnabling {
		return "", true, nil
	}
	return aws.ToString(d.AttributeName), false, nil
}

// unlessRefusal returns nil for an error that DynamoDB itself gave.
func unlessRefusal(err error) error {
	if _, ok := errors.AsType[smithy.APIError](err); ok {
		return nil
	}
	return err
}
