// Package tables creates DynamoDB tables for local runs and checks. It does not
// import the emulator, so a test can use it without depending on one.
package tables

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Keys names a table's key attributes, which are strings. Sort is empty if the table has no sort key.
type Keys struct{ Partition, Sort string }

// Names lists the partition key, and then the sort key if there is one.
func (k Keys) Names() []string {
	if k.Sort == "" {
		return []string{k.Partition}
	}
	return []string{k.Partition, k.Sort}
}

// Create creates an on-demand table and waits until it is active. If only the
// wait fails, created is true, and the caller still has a table to delete.
func Create(ctx context.Context, client *dynamodb.Client, name string, keys Keys) (created bool, err error) {
	in := &dynamodb.CreateTableInput{TableName: &name, BillingMode: types.BillingModePayPerRequest}
	addKey := func(attribute string, kind types.KeyType) {
		in.KeySchema = append(in.KeySchema, types.KeySchemaElement{AttributeName: &attribute, KeyType: kind})
		in.AttributeDefinitions = append(in.AttributeDefinitions, types.AttributeDefinition{AttributeName: &attribute, AttributeType: types.ScalarAttributeTypeS})
	}
	addKey(keys.Partition, types.KeyTypeHash)
	if keys.Sort != "" {
		addKey(keys.Sort, types.KeyTypeRange)
	}
	out, err := client.CreateTable(ctx, in)
	if err != nil {
		return false, err
	}
	if out.TableDescription != nil && out.TableDescription.TableStatus == types.TableStatusActive {
		return true, nil
	}
	waiter := dynamodb.NewTableExistsWaiter(client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay = 100 * time.Millisecond
		o.MaxDelay = time.Second
	})
	return true, waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &name}, time.Minute)
}
