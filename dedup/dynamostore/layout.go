package dynamostore

import (
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// A Layout describes a table that was made for something else, such as a single-table
// design or Powertools for AWS Lambda. An empty field takes the default shown beside it.
type Layout struct {
	KeyAttr              string // the string partition key; "id"
	StatusAttr           string // "status"
	ExpiryAttr           string // the table's TTL attribute; "expiration"
	InProgressExpiryAttr string // "in_progress_expiration"
	DataAttr             string // "data"

	// SortKeyAttr names the table's string sort key, if it has one. It needs either
	// StaticSKValue or StaticPKValue. With StaticPKValue, that is every record's
	// partition key, and the sort key holds the id. Powertools does so, by default
	// with "idempotency#<function name>".
	SortKeyAttr, StaticPKValue string

	// KeyPrefix comes before the id in a record's partition key, which keeps records
	// apart from a table's other items. It cannot go with StaticPKValue.
	KeyPrefix string

	// StaticSKValue is every record's sort key. The partition key then holds the id,
	// so records are spread across partitions.
	StaticSKValue string
}

// ParseLayout reads a Layout from the text that the command line's --layout takes,
// such as "key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl". The other names
// are key-value (StaticPKValue), status, in-progress-expiry and data. In a value, write
// a comma as %2C and a percent sign as %25. Empty text is the default layout. A layout
// that cannot work is an error.
func ParseLayout(text string) (Layout, error) {
	l, err := recorditem.ParseLayout(text)
	if err != nil {
		return Layout{}, fmt.Errorf("dynamostore: %w", err)
	}
	return Layout(l), nil
}

// Table returns the table's name or ARN, and its layout.
func (s *Store) Table() (string, Layout) { return s.table, s.layout }

// WithLayout returns a Store for the same table, laid out as l says.
func (s *Store) WithLayout(l Layout) *Store {
	names, err := recorditem.Layout(l).Names()
	c := *s
	c.layout = l
	c.names = names
	if err != nil {
		c.invalid = errors.Join(c.invalid, fmt.Errorf("dynamostore: %w", err))
	}
	if s.batcher != nil {
		return c.WithBatchedWrites() // the statements name the layout's attributes
	}
	return &c
}
