package dynamostore

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const (
	maxActions   = 100
	maxItemBytes = 400 << 10
	maxTxBytes   = 4 << 20
)

// checkLimits refuses a transaction that exceeds DynamoDB's limits, without calling
// DynamoDB. It cannot check the size of an item after an update, since only DynamoDB
// knows that.
func checkLimits(items []types.TransactWriteItem) error {
	if len(items) > maxActions {
		return fmt.Errorf("it has %d actions; DynamoDB allows %d", len(items), maxActions)
	}
	total := 0
	for _, it := range items {
		if it.Update != nil {
			total += itemSize(it.Update.ExpressionAttributeValues)
		}
		if it.Put == nil {
			continue
		}
		size := itemSize(it.Put.Item)
		total += size
		if size > maxItemBytes {
			return fmt.Errorf("an item has %d bytes; DynamoDB allows %d", size, maxItemBytes)
		}
	}
	if total > maxTxBytes {
		return fmt.Errorf("it has %d bytes; DynamoDB allows %d", total, maxTxBytes)
	}
	return nil
}

// itemSize never overstates DynamoDB's count, so nothing that would fit is refused.
func itemSize(it item) (n int) {
	for name, v := range it {
		n += len(name) + valueSize(v)
	}
	return n
}

func valueSize(v types.AttributeValue) (n int) {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return len(v.Value)
	case *types.AttributeValueMemberB:
		return len(v.Value)
	case *types.AttributeValueMemberSS:
		return sum(v.Value)
	case *types.AttributeValueMemberBS:
		return sum(v.Value)
	case *types.AttributeValueMemberM:
		return itemSize(v.Value)
	case *types.AttributeValueMemberL:
		for _, e := range v.Value {
			n += valueSize(e)
		}
		return n
	}
	return 1
}

func sum[E string | []byte](set []E) (n int) {
	for _, e := range set {
		n += len(e)
	}
	return n
}
