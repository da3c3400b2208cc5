package dynamostore_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

// sortedTable creates a table with a string partition key and sort key.
func sortedTable(t *testing.T, cfg aws.Config, pk, sk string) string {
	t.Helper()
	name := "sorted-" + rand.Text()
	_, err := dynamodb.NewFromConfig(cfg).CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: &name, BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: &pk, AttributeType: types.ScalarAttributeTypeS}, {AttributeName: &sk, AttributeType: types.ScalarAttributeTypeS},
		},
		KeySchema: []types.KeySchemaElement{{AttributeName: &pk, KeyType: types.KeyTypeHash}, {AttributeName: &sk, KeyType: types.KeyTypeRange}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return name
}

func TestConformanceWithALayout(t *testing.T) {
	cfg := awstest.Config(t)
	conform(t, cfg, dynamostore.New(cfg, sortedTable(t, cfg, "pk", "sk")).WithLayout(dynamostore.Layout{
		KeyAttr: "pk", SortKeyAttr: "sk", StaticPKValue: "idempotency#shop",
		StatusAttr: "state", ExpiryAttr: "ttl", InProgressExpiryAttr: "until", DataAttr: "result",
	}))
}

func TestALayoutRenamesAttributesInItsOwnStoreOnly(t *testing.T) {
	f := setUp(t)
	renamed := f.WithLayout(dynamostore.Layout{StatusAttr: "state", ExpiryAttr: "ttl", InProgressExpiryAttr: "until"})
	for id, store := range map[string]*dynamostore.Store{"renamed": renamed, "plain": f.Store} {
		r := dedup.Record{ID: id, Status: dedup.StatusInProgress, Expires: now(), LeaseEnd: now()}
		if err := store.Swap(context.Background(), dedup.Write{Record: r, Now: now()}); err != nil {
			t.Fatal(err)
		}
	}
	f.want("renamed", item{"id": s("renamed"), "state": s("INPROGRESS"), "ttl": n("4000000000"), "until": n("4000000000000")})
	f.want("plain", item{"id": s("plain"), "status": s("INPROGRESS"), "expiration": n("4000000000"), "in_progress_expiration": n("4000000000000")})
}

func TestALayoutThatCannotWorkIsRefused(t *testing.T) {
	store := setUp(t).Store
	for layout, want := range map[dynamostore.Layout]string{
		{SortKeyAttr: "sk"}:                     "set together",
		{StaticPKValue: "p"}:                    "set together",
		{SortKeyAttr: "id", StaticPKValue: "p"}: `"id" two uses`,
		{KeyAttr: "owner"}:                      `"owner" two uses`,
		{ExpiryAttr: "status"}:                  `"status" two uses`,
	} {
		if err := store.WithLayout(layout).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", layout, err, want)
		}
	}
}
