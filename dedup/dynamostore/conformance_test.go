package dynamostore_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func TestConformance(t *testing.T) {
	cfg := awstest.Config(t)
	conform(t, cfg, dynamostore.New(cfg, awstest.Table(t, cfg)))
}

func conform(t *testing.T, cfg aws.Config, store *dynamostore.Store) {
	counters := awstest.Table(t, cfg)
	deduptest.TestTxStore(t, store, func(_ context.Context, tx *dynamostore.Tx, key string, n int64) error {
		tx.Update(types.Update{
			TableName:                 &counters,
			Key:                       map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: key}},
			UpdateExpression:          aws.String("ADD n :n"),
			ExpressionAttributeValues: map[string]types.AttributeValue{":n": &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}},
		})
		return nil
	}, func(key string) int64 {
		n, _ := strconv.ParseInt(awstest.Number(t, cfg, counters, key, "n"), 10, 64) // 0 if absent
		return n
	})
}
