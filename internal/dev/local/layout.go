package local

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/internal/dev/tables"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

func defaultKeys() tables.Keys { return tables.Keys{Partition: recorditem.ID} }

func (c Config) validateTables() error {
	layout, err := recorditem.ParseLayout(c.Layout)
	if err != nil {
		return err
	}
	switch {
	case c.OneTable && c.DataKeys != tables.Keys{} && c.DataKeys != c.recordKeys():
		return errors.New("one table cannot have two sets of keys; its layout names them")
	case c.OneTable && !layout.Apart():
		return errors.New("one table needs a layout with a prefix, a sort-value or a key-value, to tell records from other items")
	case c.dataKeys().Partition == "" || c.dataKeys().Partition == c.dataKeys().Sort:
		return errors.New("the data table needs a partition key, and any sort key needs another name")
	}
	return c.validateOwnTables()
}

func (c Config) layout() recorditem.Layout {
	layout, _ := recorditem.ParseLayout(c.Layout) // Validate reports the error
	return layout
}

func (c Config) recordKeys() tables.Keys {
	partition, sort := c.layout().Keys()
	return tables.Keys{Partition: partition, Sort: sort}
}

func (c Config) dataKeys() tables.Keys {
	switch i := c.tableIndex(dataVariable); {
	case i >= 0:
		return c.Tables[i].keys()
	case c.OneTable:
		return c.recordKeys()
	case c.DataKeys == tables.Keys{}:
		return defaultKeys()
	}
	return c.DataKeys
}

// isRecord reports whether an item of the record table has a record's key.
func (c Config) isRecord(item Item) bool {
	names, _ := c.layout().Names() // Validate reports the error
	_, ok := names.RecordID(mapValues(item, toAttribute))
	return ok
}

// key returns the values of the item's key attributes, with "" for one that is missing or of another type.
func (it Item) key(keys tables.Keys) []string {
	return mapSlice(keys.Names(), func(name string) string {
		var text string
		var kind types.ScalarAttributeType
		switch v := it[name].(type) {
		case string:
			text, kind = v, types.ScalarAttributeTypeS
		case json.Number:
			text, kind = v.String(), types.ScalarAttributeTypeN
		case []byte:
			text, kind = base64.StdEncoding.EncodeToString(v), types.ScalarAttributeTypeB
		}
		if kind != keys.Type(name) {
			return ""
		}
		return text
	})
}

// compareKeys orders two items by key, with numbers by their value.
func compareKeys(a, b Item, keys tables.Keys) int {
	x, y := a.key(keys), b.key(keys)
	for i, name := range keys.Names() {
		order := strings.Compare(x[i], y[i])
		if keys.Type(name) == types.ScalarAttributeTypeN {
			m, _ := strconv.ParseFloat(x[i], 64) // DynamoDB's numbers are all in range
			n, _ := strconv.ParseFloat(y[i], 64)
			order = cmp.Or(cmp.Compare(m, n), order)
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func (it Item) label(keys tables.Keys) string { return strings.Join(it.key(keys), "  ") }
