package dynamostore_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
	"github.com/sqsonce/sqsonce/internal/dev/tables"
)

// sortedTable creates a table with a string partition key, and a sort key unless sk is empty.
func sortedTable(t *testing.T, cfg aws.Config, pk, sk string) string {
	t.Helper()
	name := "sorted-" + rand.Text()
	if _, err := tables.Create(t.Context(), dynamodb.NewFromConfig(cfg), name, tables.Keys{Partition: pk, Sort: sk}); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestEveryLayoutConformsAndKeepsItsKeys(t *testing.T) {
	for text, key := range map[string]item{
		"key=PK,sort=SK,key-value=idempotency#shop,status=state,expiry=ttl,in-progress-expiry=until,data=result": {"PK": s("idempotency#shop"), "SK": s("a#1")},

		"key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl": {"PK": s("DEDUP#a#1"), "SK": s("RECORD")},

		"key=PK,sort=SK,sort-value=RECORD": {"PK": s("a#1"), "SK": s("RECORD")},
		"key=PK,prefix=a#":                 {"PK": s("a#a#1")},
	} {
		t.Run(text, func(t *testing.T) {
			layout, err := dynamostore.ParseLayout(text)
			if err != nil {
				t.Fatal(err)
			}
			cfg := awstest.Config(t)
			table := sortedTable(t, cfg, layout.KeyAttr, layout.SortKeyAttr)
			store := dynamostore.New(cfg, table).WithLayout(layout)
			conform(t, cfg, store)

			if err := store.Swap(t.Context(), completions("a#1")[0]); err != nil {
				t.Fatal(err)
			}
			out, err := dynamodb.NewFromConfig(cfg).GetItem(t.Context(), &dynamodb.GetItemInput{TableName: &table, Key: key, ConsistentRead: new(true)})
			if err != nil || out.Item == nil {
				t.Errorf("no item has the key %s: %v", show(key), err)
			}
		})
	}
}

func TestParseLayout(t *testing.T) {
	for text, want := range map[string]dynamostore.Layout{
		"":                            {},
		" key = PK , prefix=a%2C=%25": {KeyAttr: "PK", KeyPrefix: "a,=%"},
		"sort=a,key-value=b,status=c,expiry=d,in-progress-expiry=e,data=f": {
			SortKeyAttr: "a", StaticPKValue: "b", StatusAttr: "c", ExpiryAttr: "d", InProgressExpiryAttr: "e", DataAttr: "f",
		},
	} {
		if got, err := dynamostore.ParseLayout(text); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"pk=PK": "not one of key, sort", "key": "no value", "key=a,key=b": "twice", "prefix=5%": "%25", "sort=SK": "sort-value",
	} {
		if _, err := dynamostore.ParseLayout(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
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
		{StaticSKValue: "r"}:                    "set together",
		{SortKeyAttr: "sk", StaticPKValue: "p", StaticSKValue: "r"}: "only one",
		{SortKeyAttr: "sk", StaticPKValue: "p", KeyPrefix: "d"}:     "cannot go with",
		{SortKeyAttr: "data", StaticSKValue: "r"}:                   `"data" two uses`,
		{KeyAttr: "owner"}:     `"owner" two uses`,
		{ExpiryAttr: "status"}: `"status" two uses`,
	} {
		if err := store.WithLayout(layout).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", layout, err, want)
		}
	}
}
