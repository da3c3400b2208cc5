package dynamostore

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// A Layout describes a table that was made for something else, such as Powertools for
// AWS Lambda. The fields are named after Powertools' settings, and an empty field
// takes the default shown beside it. The command line reads only tables with the
// default layout.
type Layout struct {
	KeyAttr              string // the string partition key; "id"
	StatusAttr           string // "status"
	ExpiryAttr           string // the table's TTL attribute; "expiration"
	InProgressExpiryAttr string // "in_progress_expiration"
	DataAttr             string // "data"

	// SortKeyAttr names the table's string sort key, if it has one. It then holds
	// the record's id, and every record's partition key is StaticPKValue, which
	// must be set. Powertools' default is "idempotency#<function name>".
	SortKeyAttr, StaticPKValue string
}

// WithLayout returns a Store for the same table, laid out as l says.
func (s *Store) WithLayout(l Layout) *Store {
	d := recorditem.DefaultNames()
	c := *s
	c.names = recorditem.Names{
		ID:       cmp.Or(l.SortKeyAttr, l.KeyAttr, d.ID),
		Status:   cmp.Or(l.StatusAttr, d.Status),
		Expires:  cmp.Or(l.ExpiryAttr, d.Expires),
		LeaseEnd: cmp.Or(l.InProgressExpiryAttr, d.LeaseEnd),
		Data:     cmp.Or(l.DataAttr, d.Data),
	}
	c.partition = partition{}
	if l.SortKeyAttr != "" {
		c.partition = partition{cmp.Or(l.KeyAttr, d.ID), l.StaticPKValue}
	}
	if (l.SortKeyAttr == "") != (l.StaticPKValue == "") {
		c.invalid = errors.Join(c.invalid, errors.New("dynamostore: Layout.SortKeyAttr and Layout.StaticPKValue must be set together"))
	}
	used := map[string]bool{}
	for _, name := range append(c.names.All(), c.partition.attr) {
		if used[name] {
			c.invalid = errors.Join(c.invalid, fmt.Errorf("dynamostore: the Layout gives the attribute %q two uses", name))
		}
		used[name] = true
	}
	return &c
}

// A partition is the one partition key of a table whose sort key holds the ids.
type partition struct{ attr, value string }

func (s *Store) key(id string) item { return s.inPartition(item{s.names.ID: recorditem.String(id)}) }

// inPartition adds the fixed partition key to an item, if the table has one, and returns the item.
func (s *Store) inPartition(it item) item {
	if s.partition.attr != "" {
		it[s.partition.attr] = recorditem.String(s.partition.value)
	}
	return it
}
