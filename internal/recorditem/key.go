package recorditem

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Key returns the primary key of the record with that id.
func (names Names) Key(id string) map[string]types.AttributeValue {
	key := map[string]types.AttributeValue{names.ID: String(names.Prefix + id)}
	if names.Fixed != "" {
		key[names.Fixed] = String(names.FixedValue)
	}
	return key
}

// RecordID returns the id in an item's key. It reports false if no record has such a key.
func (names Names) RecordID(it map[string]types.AttributeValue) (string, bool) {
	id, ok := strings.CutPrefix(textOf(it[names.ID]), names.Prefix)
	return id, ok && id != "" && textOf(it[names.Fixed]) == names.FixedValue
}

// textOf returns "" for anything but a string.
func textOf(v types.AttributeValue) string {
	if s, ok := v.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}
