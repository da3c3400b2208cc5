package awstest

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// PutNumber stores an item with one number attribute.
func PutNumber(t testing.TB, cfg aws.Config, table, id, attribute, n string) {
	t.Helper()
	_, err := dynamodb.NewFromConfig(cfg).PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: map[string]types.AttributeValue{
		"id": &types.AttributeValueMemberS{Value: id}, attribute: &types.AttributeValueMemberN{Value: n},
	}})
	if err != nil {
		t.Fatal(err)
	}
}

// Number reads an item's number attribute, or "" if there is none.
func Number(t testing.TB, cfg aws.Config, table, id, attribute string) string {
	t.Helper()
	out, err := dynamodb.NewFromConfig(cfg).GetItem(t.Context(), &dynamodb.GetItemInput{
		TableName: &table, ConsistentRead: aws.Bool(true), Key: map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: id}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if n, ok := out.Item[attribute].(*types.AttributeValueMemberN); ok {
		return n.Value
	}
	return ""
}
