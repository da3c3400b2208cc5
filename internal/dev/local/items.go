package local

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/dev/tables"
)

// An Item is a DynamoDB item as plain JSON. Numbers are json.Number, so that none is rounded.
type Item map[string]any

// ID returns the item's attribute "id", or "" if it has none.
func (it Item) ID() string {
	id, _ := it["id"].(string)
	return id
}

// ReadSeed reads items for a data table with the default key.
func ReadSeed(name string) ([]Item, error) { return Config{}.ReadSeed(name) }

// ReadSeed reads items for the data table from a file, which may be laid out in any way
// that a message file may.
func (c Config) ReadSeed(name string) ([]Item, error) { return readItems(name, c.dataKeys()) }

func readItems(name string, keys tables.Keys) ([]Item, error) {
	values, err := msgfile.ReadFile(name)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(values))
	origins := map[string]string{}
	for i, v := range values {
		dec := json.NewDecoder(strings.NewReader(v.Body))
		dec.UseNumber()
		if dec.Decode(&items[i]) != nil || slices.Contains(items[i].key(keys), "") {
			return nil, fmt.Errorf("%s: %s: want a plain JSON object with %s", name, v.Origin, describeKeys(keys))
		}
		id := fmt.Sprintf("%s %s", strings.Join(keys.Names(), " and "), strings.Join(mapSlice(items[i].key(keys), strconv.Quote), " "))
		if first, ok := origins[id]; ok {
			return nil, fmt.Errorf("%s: %s: %s is also on %s", name, v.Origin, id, first)
		}
		origins[id] = v.Origin
	}
	return items, nil
}

func describeKeys(keys tables.Keys) string {
	kinds := map[types.ScalarAttributeType]string{"S": "a string", "N": "a number", "B": "bytes, which JSON lacks, in"}
	return strings.Join(mapSlice(keys.Names(), func(name string) string {
		return fmt.Sprintf("%s %q", kinds[keys.Type(name)], name)
	}), " and ")
}

func (r *Runner) seed(ctx context.Context, table string, items []Item) error {
	for _, item := range items {
		if _, err := r.dynamo.PutItem(ctx, &dynamodb.PutItemInput{TableName: &table, Item: mapValues(item, toAttribute)}); err != nil {
			return fmt.Errorf("seed %q in table %s: %w", item.label(r.keysOf(table)), table, err)
		}
	}
	return nil
}

func (r *Runner) keysOf(table string) tables.Keys {
	if table == r.DedupTable {
		return r.cfg.recordKeys()
	}
	for _, t := range r.Tables {
		if t.Name == table {
			return t.keys()
		}
	}
	return r.cfg.dataKeys()
}

// Items returns all of a table's items, ordered by key.
func (r *Runner) Items(ctx context.Context, table string) ([]Item, error) {
	var items []Item
	pages := dynamodb.NewScanPaginator(r.dynamo, &dynamodb.ScanInput{TableName: &table, ConsistentRead: new(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read table %s: %w", table, err)
		}
		for _, item := range page.Items {
			items = append(items, mapValues(item, fromAttribute))
		}
	}
	keys := r.keysOf(table)
	slices.SortFunc(items, func(a, b Item) int { return compareKeys(a, b, keys) })
	return items, nil
}

// toAttribute and fromAttribute stand in for the SDK's attributevalue package. That
// package decodes a number either as a float64, which rounds it, or as a string type
// of its own, which encoding/json prints in quotes.
func toAttribute(v any) types.AttributeValue {
	switch v := v.(type) {
	case nil:
		return &types.AttributeValueMemberNULL{Value: true}
	case string:
		return &types.AttributeValueMemberS{Value: v}
	case bool:
		return &types.AttributeValueMemberBOOL{Value: v}
	case []any:
		return &types.AttributeValueMemberL{Value: mapSlice(v, toAttribute)}
	case map[string]any:
		return &types.AttributeValueMemberM{Value: mapValues(v, toAttribute)}
	default: // json.Number, or a Go number
		return &types.AttributeValueMemberN{Value: fmt.Sprint(v)}
	}
}

func fromAttribute(v types.AttributeValue) any {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return v.Value
	case *types.AttributeValueMemberN:
		return json.Number(v.Value)
	case *types.AttributeValueMemberB:
		return v.Value
	case *types.AttributeValueMemberBOOL:
		return v.Value
	case *types.AttributeValueMemberSS:
		return v.Value
	case *types.AttributeValueMemberNS:
		return mapSlice(v.Value, func(n string) json.Number { return json.Number(n) })
	case *types.AttributeValueMemberBS:
		return v.Value
	case *types.AttributeValueMemberL:
		return mapSlice(v.Value, fromAttribute)
	case *types.AttributeValueMemberM:
		return mapValues(v.Value, fromAttribute)
	default:
		return nil
	}
}

func mapSlice[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i, v := range in {
		out[i] = f(v)
	}
	return out
}

func mapValues[A, B any](in map[string]A, f func(A) B) map[string]B {
	out := make(map[string]B, len(in))
	for k, v := range in {
		out[k] = f(v)
	}
	return out
}
