package lambdastream

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sqsonce/sqsonce/dedup"
)

// A Change is the body of a DynamoDB stream's record. Its message's kind is [Insert],
// [Modify], [Remove] or [Expire].
//
// T is decoded by the SDK's attributevalue package, with its dynamodbav tags or, if it
// has none at any depth, its json tags. Keys and fingerprints name the item's attributes
// under "keys", "new" and "old", as in dedup.Field("new.order_id"). For a binary
// attribute, add ".$B".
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
		return dedup.Permanent(errors.New("the body is not a change to a DynamoDB item"))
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

// decodeImage marks its error as permanent, as the engine shows the text of no other.
func decodeImage[T any](name string, members map[string]jsontext.Value) (*T, error) {
	decoded, err := decodeItem[T](members)
	if err == nil || errors.Is(err, dedup.ErrIgnore) {
		return decoded, err
	}
	where := "the item's " + name
	if attribute, found := firstMisfit[T](members); found {
		where = fmt.Sprintf("attribute %.128q of %s", attribute, where)
	}
	return nil, dedup.Permanent(misfitError{where, reflect.TypeFor[T](), err})
}

func decodeItem[T any](members map[string]jsontext.Value) (*T, error) {
	it, err := typedItem(members)
	if err != nil {
		return nil, err
	}
	decoded := new(T)
	return decoded, attributevalue.UnmarshalMapWithOptions(it, decoded, func(o *attributevalue.DecoderOptions) {
		if !hasDynamoTags(reflect.TypeFor[T]()) {
			o.TagKey = "json"
		}
	})
}

// firstMisfit finds the attribute that T cannot hold, which the SDK's errors do not name.
func firstMisfit[T any](members map[string]jsontext.Value) (name string, found bool) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if _, err := decodeItem[T](map[string]jsontext.Value{name: members[name]}); err != nil {
			return name, true
		}
	}
	return "", false
}

// A misfitError does not print its cause, which may quote the item. Config.OnResult can unwrap it.
type misfitError struct {
	where  string
	target reflect.Type
	cause  error
}

func (e misfitError) Error() string { return fmt.Sprintf("%s does not fit %s", e.where, e.target) }
func (e misfitError) Unwrap() error { return e.cause }
