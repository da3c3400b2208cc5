package lambdastream

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Change is the body of a DynamoDB stream's record. Its message's kind is [Insert],
// [Modify], [Remove] or [Expire].
//
// T is decoded by the SDK's attributevalue package, with its dynamodbav tags or, if it
// has none, its json tags. Keys and fingerprints name the item's attributes under
// "keys", "new" and "old", as in dedup.Field("new.order_id").
type Change[T any] struct {
	Keys T // has only the item's key attributes set

	// New and Old are the item after and before. Each is nil if there was no item then,
	// or if the stream's view type leaves it out.
	New, Old *T
}

// UnmarshalJSON reads the payload of a DynamoDB stream's record.
func (c *Change[T]) UnmarshalJSON(payload []byte) error {
	var images struct {
		Keys map[string]jsontext.Value `json:"keys"`
		New  map[string]jsontext.Value `json:"new"`
		Old  map[string]jsontext.Value `json:"old"`
	}
	if err := json.Unmarshal(payload, &images); err != nil || images.Keys == nil {
		return errors.New("the body is not a change to a DynamoDB item")
	}
	keys, err := decodeImage[T]("keys", images.Keys)
	if err != nil {
		return err
	}
	c.Keys = *keys
	if images.New != nil {
		c.New, err = decodeImage[T]("new image", images.New)
	}
	if images.Old != nil && err == nil {
		c.Old, err = decodeImage[T]("old image", images.Old)
	}
	return err
}

func decodeImage[T any](name string, members map[string]jsontext.Value) (*T, error) {
	decoded := new(T)
	it, err := typedItem(members)
	if err == nil {
		err = attributevalue.UnmarshalMapWithOptions(it, decoded, func(o *attributevalue.DecoderOptions) {
			if !hasDynamoTags(reflect.TypeFor[T]()) {
				o.TagKey = "json"
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the item's %s: %w", name, err)
	}
	return decoded, nil
}

func hasDynamoTags(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct &&
		slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("dynamodbav") != "" })
}
