package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// pageSize keeps a scan's progress moving, and its bursts of reads small.
const pageSize = 1000

// A Table is a DynamoDB table of records.
type Table struct {
	client *dynamodb.Client
	name   string
}

// Open returns the table of that name. It makes no call.
func Open(cfg aws.Config, name string) *Table {
	return &Table{client: dynamodb.NewFromConfig(cfg), name: name}
}

// Get reads one record consistently. One that is missing is [dedup.StateAbsent].
func (t *Table) Get(ctx context.Context, id string) (Entry, error) {
	now := time.Now()
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: key(id), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return Entry{}, t.failed("reading", err)
	}
	return read(id, out.Item, now), nil
}

// A Query says what a scan looks for.
type Query struct {
	States   []dedup.State
	MaxItems int               // to read from the table; 0 means all
	Progress func(scanned int) // called after each page, if set
}

// Coverage says how much of the table a scan saw.
type Coverage struct {
	Scanned  int  `json:"scanned"`
	Complete bool `json:"complete"`
}

// Scan shows visit the records that q asks for, until visit returns false.
func (t *Table) Scan(ctx context.Context, q Query, visit func(Entry) bool) (Coverage, error) {
	in := dynamodb.ScanInput{TableName: &t.name}
	if !slices.Contains(q.States, dedup.StateDone) {
		// Nearly every record is completed. They are still read, but not sent.
		in.FilterExpression = aws.String("#s <> :s")
		in.ExpressionAttributeNames = map[string]string{"#s": recorditem.Status}
		in.ExpressionAttributeValues = item{":s": str(string(dedup.StatusCompleted))}
	}
	var c Coverage
	for !c.Complete && (q.MaxItems == 0 || c.Scanned < q.MaxItems) {
		in.Limit = aws.Int32(pageSize)
		if q.MaxItems > 0 {
			in.Limit = aws.Int32(int32(min(pageSize, q.MaxItems-c.Scanned)))
		}
		now := time.Now()
		out, err := t.client.Scan(ctx, &in)
		if err != nil {
			return c, t.failed("scanning", err)
		}
		c.Scanned += int(out.ScannedCount)
		for _, it := range out.Items {
			id, ok := it[recorditem.ID].(*types.AttributeValueMemberS)
			if !ok {
				return c, fmt.Errorf("table %s is not a table of records: an item has no string attribute %q", t.name, recorditem.ID)
			}
			if e := read(id.Value, it, now); slices.Contains(q.States, e.State) && !visit(e) {
				return c, nil
			}
		}
		in.ExclusiveStartKey, c.Complete = out.LastEvaluatedKey, len(out.LastEvaluatedKey) == 0
		if q.Progress != nil {
			q.Progress(c.Scanned)
		}
	}
	return c, nil
}

func (t *Table) failed(doing string, err error) error {
	if _, ok := errors.AsType[*types.ResourceNotFoundException](err); ok {
		return fmt.Errorf("table %s does not exist in %s; check its name, --region and --profile", t.name, t.client.Options().Region)
	}
	return fmt.Errorf("%s table %s: %w", doing, t.name, err)
}

func key(id string) item { return item{recorditem.ID: str(id)} }

func str(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
