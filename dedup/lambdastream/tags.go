package lambdastream

import (
	"reflect"
	"sync"
)

// dynamoTagged remembers the answers of hasDynamoTags, by type.
var dynamoTagged sync.Map

// hasDynamoTags reports whether any field that the type holds has a dynamodbav tag.
func hasDynamoTags(t reflect.Type) bool {
	tagged, known := dynamoTagged.Load(t)
	if !known {
		tagged = findsDynamoTag(t, map[reflect.Type]bool{})
		dynamoTagged.Store(t, tagged)
	}
	return tagged.(bool)
}

func findsDynamoTag(t reflect.Type, visited map[reflect.Type]bool) bool {
	if visited[t] {
		return false
	}
	visited[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return findsDynamoTag(t.Elem(), visited)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("dynamodbav") != "" || findsDynamoTag(field.Type, visited) {
				return true
			}
		}
	}
	return false
}
