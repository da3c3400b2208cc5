package lambdastream_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/dedup/lambdastream"
)

type attributes = map[string]any

// changesIn returns the messages that a handler gets for an event.
func changesIn[T any](r *rig, event []byte) (seen []dedup.Message[lambdastream.Change[T]]) {
	r.cfg.Concurrency = 1
	r.settle(r.serve(dedup.New(r.cfg, dedup.Leased(&r.store, func(_ context.Context, m dedup.Message[lambdastream.Change[T]]) error {
		seen = append(seen, m)
		return nil
	}))), event)
	return seen
}

func TestImagesAreDecodedWithoutLoss(t *testing.T) {
	type order struct {
		ID     string            `dynamodbav:"PK"              json:"order_id"`
		Cents  int64             `dynamodbav:"cents"`
		Half   float64           `dynamodbav:"half"`
		Blob   []byte            `dynamodbav:"blob"`
		Tags   []string          `dynamodbav:"tags,stringset"`
		Sizes  []int             `dynamodbav:"sizes,numberset"`
		Blobs  [][]byte          `dynamodbav:"blobs,binaryset"`
		Prices map[string]string `dynamodbav:"prices"`
		Lines  []struct{ OK bool }
		Note   *string
	}
	event := []byte(`{"Records":[{"eventID":"e","eventName":"INSERT","eventSource":"aws:dynamodb","dynamodb":{"SequenceNumber":"1",
		"Keys":{"PK":{"S":"o-1"}},"NewImage":{"PK":{"S":"o-1"},"cents":{"N":"9007199254740993"},"half":{"N":".5"},"blob":{"B":"AP8="},
		"tags":{"SS":["b","a"]},"sizes":{"NS":["1"]},"blobs":{"BS":["AQ=="]},"prices":{"M":{"$B":{"S":"ten"}}},
		"Lines":{"L":[{"M":{"OK":{"BOOL":true}}}]},"Note":{"NULL":true}}}}]}`)
	r := newRig(t)
	r.cfg.Key = dedup.Field("new.PK", "new.cents")
	seen := changesIn[order](r, event)
	want := lambdastream.Change[order]{Keys: order{ID: "o-1"}, New: &order{
		ID: "o-1", Cents: 9007199254740993, Half: 0.5, Blob: []byte{0, 255}, Tags: []string{"a", "b"}, Sizes: []int{1},
		Blobs: [][]byte{{1}}, Prices: map[string]string{"$B": "ten"}, Lines: []struct{ OK bool }{{true}},
	}}
	if len(seen) != 1 || !reflect.DeepEqual(seen[0].Body, want) {
		t.Errorf("the handler saw %+v; the dead letters are %v", seen, r.letters.Letters())
	}
	if _, found := r.store.Records()["test#o-1#9007199254740993"]; !found {
		t.Errorf("the records are %v", r.store.Records())
	}
}

func TestEachSortOfChangeHasItsKind(t *testing.T) {
	type account struct {
		ID      dedup.ID `json:"account_id"`
		Balance int      `json:"balance"`
	}
	keys := attributes{"account_id": 7}
	var seen []string
	for _, m := range changesIn[account](newRig(t), deduptest.DynamoDBEvent("accounts",
		deduptest.ItemChange{Keys: keys, New: attributes{"balance": 1}},
		deduptest.ItemChange{Keys: keys, Old: attributes{"balance": 1}, New: attributes{"balance": 2}},
		deduptest.ItemChange{Keys: keys, Old: attributes{"balance": 2}},
		deduptest.ItemChange{Keys: keys, Expired: true},
	)) {
		seen = append(seen, fmt.Sprint(m.Kind, " ", m.Body.Keys.ID, " ", m.Body.Old, m.Body.New))
	}
	expect(t, "changes", seen, "INSERT 7 <nil> &{7 1}", "MODIFY 7 &{7 1} &{7 2}", "REMOVE 7 &{7 2} <nil>", "EXPIRE 7 <nil> <nil>")
}

func TestAnImageThatDoesNotFitIsDeadLettered(t *testing.T) {
	r := newRig(t)
	event := deduptest.DynamoDBEvent("t", deduptest.ItemChange{Keys: attributes{"pk": "a"}, New: attributes{"Balance": "much"}})
	if seen := changesIn[struct{ Balance int }](r, event); len(seen) > 0 {
		t.Errorf("the handler saw %v", seen)
	}
	r.cfg.Name = "not-a-change"
	r.settle(r.start("leased"), event)
	expect(t, "calls", r.calls)
	expect(t, "dead letters", r.reasons(), "unreadable", "unreadable")
}

func TestPartitionKeyJoinsItemsIntoALane(t *testing.T) {
	event := deduptest.DynamoDBEvent("t", deduptest.ItemChange{Keys: attributes{"pk": "a", "sk": 1}}, deduptest.ItemChange{Keys: attributes{"pk": "a", "sk": 2}})
	for name, want := range map[string][]string{"": {`{"pk":"a","sk":1}`, `{"pk":"a","sk":2}`}, "pk": {`{"pk":"a"}`, `{"pk":"a"}`}} {
		r := newRig(t)
		r.stream.PartitionKey = name
		var groups []string
		for _, m := range changesIn[attributes](r, event) {
			groups = append(groups, m.Group)
		}
		expect(t, "groups", slices.Sorted(slices.Values(groups)), want...)
	}
	r := newRig(t)
	r.stream.PartitionKey = "PK"
	if _, err := r.tryInvoke(r.start("leased"), event); err == nil || !strings.Contains(err.Error(), "Config.PartitionKey") {
		t.Errorf("the error is %v", err)
	}
}

// A tableStore keeps its records in memory, but says that they are in a table.
type tableStore struct {
	*countingStore
	table  string
	layout dynamostore.Layout
}

func (s tableStore) Table() (string, dynamostore.Layout) { return s.table, s.layout }

func TestRecordsInTheStreamedTableCauseNoMore(t *testing.T) {
	shared := dynamostore.Layout{KeyAttr: "PK", SortKeyAttr: "SK", KeyPrefix: "DEDUP#", StaticSKValue: "RECORD"}
	event := deduptest.DynamoDBEvent("app",
		deduptest.ItemChange{Keys: attributes{"PK": "DEDUP#test#1", "SK": "RECORD"}, New: attributes{"status": "COMPLETED"}},
		deduptest.ItemChange{Keys: attributes{"PK": "DEDUP#settled:other#1", "SK": "RECORD"}, Expired: true},
		deduptest.ItemChange{Keys: attributes{"PK": "ORDER#1", "SK": "RECORD"}, New: attributes{}})
	for table, want := range map[string]int{"app": 1, "arn:aws:dynamodb:us-east-1:000000000000:table/app": 1, "other": 3} {
		r := newRig(t)
		store := tableStore{&r.store, table, shared}
		r.settle(r.serve(dedup.New(r.cfg, dedup.Leased(deduptest.Faulty(store), func(context.Context, dedup.Message[lambdastream.Change[attributes]]) error { return nil }))), event)
		if got := len(r.store.Records()); got != want {
			t.Errorf("with records in %s, there are %d of them; want %d", table, got, want)
		}
	}
}

func TestRecordsThatCannotBeToldApartAreRefused(t *testing.T) {
	r := newRig(t)
	unused := struct{ dynamostore.Client }{}
	h := r.serve(dedup.New(r.cfg, dedup.Leased(dynamostore.NewFromClient(unused, "app"), func(context.Context, dedup.Message[attributes]) error { return nil })))
	_, err := r.tryInvoke(h, deduptest.DynamoDBEvent("app", deduptest.ItemChange{Keys: attributes{"id": "o-1"}}))
	if err == nil || !strings.Contains(err.Error(), "KeyPrefix") {
		t.Errorf("the error is %v", err)
	}
}

func TestADynamoDBTagAtAnyDepthDecidesTheNames(t *testing.T) {
	type address struct {
		Zip string `json:"zip" dynamodbav:"postal_code"`
	}
	type customer struct {
		ID       string
		Referrer *customer
		Homes    map[string][]*address
	}
	homes := attributes{"town": []any{attributes{"postal_code": "LS1"}}}
	seen := changesIn[customer](newRig(t), deduptest.DynamoDBEvent("customers", deduptest.ItemChange{Keys: attributes{"ID": "c"}, New: attributes{"Homes": homes}}))
	if got := seen[0].Body.New.Homes["town"][0].Zip; got != "LS1" {
		t.Errorf("the postal code is %q", got)
	}
}
