package lambdastream

import (
	"errors"
	"fmt"
	"math"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sqsonce/sqsonce/internal/stream"
)

// The kinds of a DynamoDB stream's records.
const (
	Insert = "INSERT"
	Modify = "MODIFY"
	Remove = "REMOVE"

	// Expire is the removal of an item by TTL. Other Regions of a global table see it as a Remove.
	Expire = "EXPIRE"
)

type item = map[string]types.AttributeValue

type dynamoChange struct {
	Keys           jsontext.Value `json:"Keys"`
	NewImage       jsontext.Value `json:"NewImage"`
	OldImage       jsontext.Value `json:"OldImage"`
	SequenceNumber string         `json:"SequenceNumber"`
	CreatedSeconds float64        `json:"ApproximateCreationDateTime"`
}

type userIdentity struct {
	Type        string `json:"type"`
	PrincipalID string `json:"principalId"`
}

var timeToLive = userIdentity{Type: "Service", PrincipalID: "dynamodb.amazonaws.com"}

// appendDynamoDB appends a change, unless it is to one of the consumer's own records.
func (h *Handler) appendDynamoDB(records []stream.Record, r *eventRecord) ([]stream.Record, error) {
	change := &r.DynamoDB
	keys, err := attributevalue.UnmarshalMapJSON(change.Keys)
	if err != nil || len(keys) == 0 || r.EventID == "" || change.SequenceNumber == "" {
		return nil, errors.New("it has no eventID, no SequenceNumber or no Keys")
	}
	if isRecord, err := h.isOwnRecord(r.EventSourceARN, keys); isRecord || err != nil {
		return records, err
	}
	lane, err := h.laneOf(keys)
	if err != nil {
		return nil, err
	}
	payload, err := change.payload()
	if err != nil {
		return nil, err
	}
	kind := r.EventName
	if kind == Remove && r.UserIdentity == timeToLive {
		kind = Expire
	}
	return append(records, stream.Record{
		ID: r.EventID, Source: stream.DynamoDB, Stream: r.EventSourceARN, Position: change.SequenceNumber,
		Key: lane, Kind: kind, Time: stream.TimeOf(int64(math.Round(change.CreatedSeconds * 1000))), Payload: payload,
	}), nil
}

// laneOf returns an item's key as JSON, or only its partition key if Config.PartitionKey names that.
func (h *Handler) laneOf(keys item) ([]byte, error) {
	if name := h.cfg.PartitionKey; name != "" {
		if keys[name] == nil {
			return nil, fmt.Errorf("Config.PartitionKey is %q, which is not one of the table's keys", name)
		}
		keys = item{name: keys[name]}
	}
	return marshalPlain(plainItem(keys))
}

// payload returns the JSON that [Change] documents.
func (c *dynamoChange) payload() ([]byte, error) {
	images := map[string]any{}
	for name, typed := range map[string]jsontext.Value{"keys": c.Keys, "new": c.NewImage, "old": c.OldImage} {
		if typed.Kind() != '{' {
			continue
		}
		image, err := attributevalue.UnmarshalMapJSON(typed)
		if err != nil {
			return nil, fmt.Errorf("its %s image is not in DynamoDB's form", name)
		}
		if len(image) > 0 {
			images[name] = plainItem(image)
		}
	}
	return marshalPlain(images)
}

func marshalPlain(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}
