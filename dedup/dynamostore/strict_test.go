//go:build ministack

package dynamostore_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
)

// The embedded emulator accepts these, so set SQSONCE_TEST_ENDPOINT to MiniStack's address.
func TestMalformedTransactionIsTheHandlersFault(t *testing.T) {
	f := setUp(t)
	f.seed(counter("stock", "5"))
	for want, stage := range map[string]func(*dynamostore.Tx){
		"one item": func(tx *dynamostore.Tx) { tx.Update(f.add("stock", 1)); tx.Update(f.add("stock", 2)) },
		"reserved": func(tx *dynamostore.Tx) {
			tx.Update(types.Update{TableName: &f.table, Key: key("stock"), UpdateExpression: aws.String("SET count = :c"), ExpressionAttributeValues: item{":c": n("1")}})
		},
	} {
		err := f.Commit(t.Context(), completions("r"), func(tx *dynamostore.Tx) error { stage(tx); return nil })
		if !errors.Is(err, dedup.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
		f.want("r", nil)
		f.want("stock", counter("stock", "5"))
	}
}

func TestRefusalNeedsNoRead(t *testing.T) {
	f := setUp(t)
	f.seed(item{"id": s("x"), "owner": s("other")})
	for _, err := range []error{f.Swap(t.Context(), completions("x")[0]), f.Commit(t.Context(), completions("x"), func(*dynamostore.Tx) error { return nil })} {
		if got := found(t, err)["x"]; got.Owner != "other" {
			t.Errorf("found %+v", got)
		}
	}
	if reads := f.wire.requests("BatchGetItem"); len(reads) != 0 {
		t.Errorf("read %v", reads)
	}
}

// The embedded emulator cannot compare maps, lists, sets or binary values, nor read a
// condition on a name that holds a space.
func TestModifyKeepsEveryTypeAndSeesChangesInPlace(t *testing.T) {
	f := setUp(t)
	everyType := func(nested string) item {
		return item{
			"id": s("balance"), "a.b c": s(""), "bytes": &types.AttributeValueMemberB{Value: []byte{0, 1}},
			"bool": &types.AttributeValueMemberBOOL{Value: true}, "null": &types.AttributeValueMemberNULL{Value: true},
			"strings": &types.AttributeValueMemberSS{Value: []string{"a"}}, "numbers": &types.AttributeValueMemberNS{Value: []string{"1"}},
			"blobs": &types.AttributeValueMemberBS{Value: [][]byte{{1}}}, "list": &types.AttributeValueMemberL{Value: []types.AttributeValue{n("1")}},
			"map": &types.AttributeValueMemberM{Value: item{"x": s(nested)}},
		}
	}
	before := everyType("old")
	before["gone"] = n("1")
	f.seed(before)
	expect(t, f.modifying(func(it item) (item, error) {
		it["map"].(*types.AttributeValueMemberM).Value["x"] = s("new")
		delete(it, "gone")
		return it, nil
	}), batch(order{"a", 1}), "processed")
	want := everyType("new")
	want["sqsonce_version"] = f.stored("balance")["sqsonce_version"]
	f.want("balance", want)
}
