package dynamostore

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

type item = map[string]types.AttributeValue

// put converts a write to a conditional DynamoDB put, which can be sent alone or in a
// transaction.
func (s *Store) put(w dedup.Write) *types.Put {
	put := &types.Put{
		TableName:                           &s.table,
		Item:                                s.names.Encode(w.Record),
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}
	if w.Prev == nil {
		put.ConditionExpression = aws.String("attribute_not_exists(#i) OR #e <= :now")
		put.ExpressionAttributeNames = map[string]string{"#i": s.names.ID, "#e": s.names.Expires}
		put.ExpressionAttributeValues = item{":now": recorditem.Number(w.Now.Unix())}
		return put
	}
	owner := "attribute_not_exists(#o)"
	lease := "attribute_not_exists(#l)"
	values := item{":s": recorditem.String(string(w.Prev.Status))}
	if w.Prev.Owner != "" {
		owner = "#o = :o"
		values[":o"] = recorditem.String(w.Prev.Owner)
	}
	if !w.Prev.LeaseEnd.IsZero() {
		lease = "#l = :l"
		values[":l"] = recorditem.Number(w.Prev.LeaseEnd.UnixMilli())
	}
	put.ConditionExpression = aws.String("#s = :s AND " + owner + " AND " + lease)
	put.ExpressionAttributeNames = map[string]string{"#s": s.names.Status, "#o": recorditem.Owner, "#l": s.names.LeaseEnd}
	put.ExpressionAttributeValues = values
	return put
}
