package local

import (
	"errors"
	"strings"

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
	return nil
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
	switch {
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

// key returns the values of the item's key attributes, with "" for one that is not a string.
func (it Item) key(keys tables.Keys) []string {
	var values []string
	for _, name := range keys.Names() {
		value, _ := it[name].(string)
		values = append(values, value)
	}
	return values
}

func (it Item) label(keys tables.Keys) string { return strings.Join(it.key(keys), "  ") }
