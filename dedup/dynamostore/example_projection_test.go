package dynamostore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

// OrderChanged carries the order's whole state, so the newest is all that counts.
type OrderChanged struct {
	Order, State string
	Version      int
}

// project applies an event unless the view has that version or a later one.
func project(db *dynamodb.Client, view string) func(context.Context, dedup.Message[OrderChanged]) error {
	return func(ctx context.Context, m dedup.Message[OrderChanged]) error {
		version := &types.AttributeValueMemberN{Value: strconv.Itoa(m.Body.Version)}
		_, err := db.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: &view,
			Item: map[string]types.AttributeValue{
				"id":      &types.AttributeValueMemberS{Value: m.Body.Order},
				"state":   &types.AttributeValueMemberS{Value: m.Body.State},
				"version": version,
			},
			ConditionExpression:       aws.String("attribute_not_exists(id) OR version < :version"),
			ExpressionAttributeValues: map[string]types.AttributeValue{":version": version},
		})
		if _, stale := errors.AsType[*types.ConditionalCheckFailedException](err); stale {
			return dedup.ErrIgnore
		}
		return err
	}
}

// A projection needs no idempotency record, and so no Store: its own condition
// makes it repeatable. Replayed twice over and shuffled, it gives the same view.
func Example_projection() {
	url, err := awstest.Emulator()
	if err != nil {
		log.Fatal(err)
	}
	db := dynamodb.NewFromConfig(awstest.ConfigAt(url))

	history := []string{
		`{"order":"o-1","version":1,"state":"placed"}`,
		`{"order":"o-2","version":1,"state":"placed"}`,
		`{"order":"o-1","version":2,"state":"paid"}`,
		`{"order":"o-2","version":2,"state":"cancelled"}`,
		`{"order":"o-1","version":3,"state":"shipped"}`,
	}
	replay := slices.Concat(history, history)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(replay), func(i, j int) { replay[i], replay[j] = replay[j], replay[i] })

	for i, events := range [][]string{history, replay} {
		view := newView(db, fmt.Sprint("view-", i))
		consumer, err := dedup.New(dedup.Config{Name: "orders-view", Key: dedup.Field("order", "version")}, dedup.Repeatable(project(db, view)))
		if err != nil {
			log.Fatal(err)
		}
		for batch := range slices.Chunk(events, 3) {
			consumer.Process(context.Background(), deduptest.Batch(batch...))
		}
		fmt.Println(len(events), "events:", readView(db, view))
	}
	// Output:
	// 5 events: [o-1 shipped o-2 cancelled]
	// 10 events: [o-1 shipped o-2 cancelled]
}

func newView(db *dynamodb.Client, name string) string {
	name += "-" + strconv.Itoa(rand.Int())
	if _, err := db.CreateTable(context.Background(), &dynamodb.CreateTableInput{
		TableName: &name, BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("id"), AttributeType: types.ScalarAttributeTypeS}},
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("id"), KeyType: types.KeyTypeHash}},
	}); err != nil {
		log.Fatal(err)
	}
	return name
}

func readView(db *dynamodb.Client, view string) (rows []string) {
	out, err := db.Scan(context.Background(), &dynamodb.ScanInput{TableName: &view})
	if err != nil {
		log.Fatal(err)
	}
	for _, item := range out.Items {
		rows = append(rows, item["id"].(*types.AttributeValueMemberS).Value+" "+item["state"].(*types.AttributeValueMemberS).Value)
	}
	slices.Sort(rows)
	return rows
}
