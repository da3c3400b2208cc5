//go:build stack

package infra_test

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sqsonce/sqsonce/internal/stream"
)

// MiniStack ignores a stream's batchItemFailures, so these steps cover only what is
// settled within an invocation. It gives a shard's batches one at a time, so when a later
// record has been shipped, every earlier batch is over.

func (s *stack) consumesKinesis(t *testing.T) {
	p := s.newProject(t, "kinesis")
	p.deploy(t)
	order := func(id string, quantity int) string {
		return fmt.Sprintf(`{"order_id":%q,"quantity":%d}`, id, quantity)
	}
	const notText = "\xff\x00 not JSON"

	p.putRecords(t, "customer-1",
		order("a", 1), order("a", 1), notText, order("flaky", 2),
		aggregate("customer-1", order("b", 3), order("empty", 0), order("a", 1), order("c", 4)),
		order("b", 99), order("d", 5))
	p.warehouse.await(t, "d/5")
	p.putRecords(t, "customer-1", order("c", 4), order("last", 6))

	expect(t, "shipments", p.warehouse.await(t, "last/6"), []string{"a/1", "flaky/2", "b/3", "c/4", "d/5", "last/6"})
	expect(t, "dead letters", p.takeDeadRecords(t), []deadRecord{
		{Reason: "unreadable", Key: "customer-1", Payload: notText},
		{Reason: "permanent", Key: "customer-1", Payload: order("empty", 0)},
		{Reason: "conflict", Key: "customer-1", Payload: order("b", 99)},
	})
}

func (s *stack) consumesTheTableThatHoldsItsRecords(t *testing.T) {
	p := s.newProject(t, "dynamodb")
	p.edit(t, "template.yaml", "DEDUP_TABLE: !Ref DedupTable", "DEDUP_TABLE: !Ref ShopSourceTable")
	p.edit(t, "template.yaml", "!GetAtt DedupTable.Arn", "!GetAtt ShopSourceTable.Arn")
	p.edit(t, "main.go", `"DEDUP_TABLE"))`, `"DEDUP_TABLE")).WithLayout(dynamostore.Layout{KeyAttr: "order_id", KeyPrefix: "dedup#"})`)
	p.deploy(t)

	type item = map[string]any
	db, table := dynamodb.NewFromConfig(p.cfg), p.outputs["ShopSourceTableName"]
	put := func(id string, quantity any) {
		it := must(attributevalue.MarshalMap(item{"order_id": id, "quantity": quantity}))(t)
		must(db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: it}))(t)
	}
	remove := func(id string) {
		key := must(attributevalue.MarshalMap(item{"order_id": id}))(t)
		must(db.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: &table, Key: key}))(t)
	}
	const huge = 1<<53 + 1 // a float would round it
	put("a", huge)
	remove("a")
	put("a", huge) // a new event, with the same business key
	put("a", 7)    // a change, which the project ignores
	put("b", "many")
	remove("b")
	put("b", 2) // it follows the poison in its lane
	put("flaky", 3)
	p.warehouse.await(t, "b/2")
	p.warehouse.await(t, "flaky/3")
	// Each of these comes after the writes to records that the one before it caused.
	for _, id := range []string{"next", "last"} {
		put(id, 1)
		p.warehouse.await(t, id+"/1")
	}

	shipped := slices.Sorted(slices.Values(p.warehouse.await(t, "last/1")))
	expect(t, "shipments", shipped, []string{fmt.Sprint("a/", huge), "b/2", "flaky/3", "last/1", "next/1"})
	expect(t, "dead letters", p.takeDeadRecords(t), []deadRecord{
		{Reason: "unreadable", Key: `{"order_id":"b"}`, Payload: `{"keys":{"order_id":"b"},"new":{"order_id":"b","quantity":"many"}}`},
	})
	// An event about a record would have left another record, or a mark.
	const orders, records, marks = 5, 5, 4 // the dead letter has a mark, and so has each ignored change
	scan := must(db.Scan(t.Context(), &dynamodb.ScanInput{TableName: &table, ConsistentRead: new(true)}))(t)
	expect(t, "items in the table", len(scan.Items), orders+records+marks)
}

type deadRecord struct{ Reason, Key, Payload string }

// takeDeadRecords empties the dead-letter queue, and returns its records in the stream's order.
func (p *project) takeDeadRecords(t *testing.T) (dead []deadRecord) {
	t.Helper()
	var records []*stream.Record
	reasons := map[*stream.Record]string{}
	for body, reason := range p.takeDeadLetters(t, "Shop") {
		letter, ok := stream.ParseLetter([]byte(body))
		if !ok || letter.Record == nil {
			t.Fatalf("a dead letter holds no record: %s", body)
		}
		records = append(records, letter.Record)
		reasons[letter.Record] = reason
	}
	slices.SortFunc(records, stream.Compare)
	for _, r := range records {
		dead = append(dead, deadRecord{reasons[r], string(r.Key), string(r.Payload)})
	}
	return dead
}

// putRecords calls Kinesis by hand, which spares the module a dependency for one request.
func (p *project) putRecords(t *testing.T, key string, values ...string) {
	t.Helper()
	var records []map[string]any
	for _, value := range values {
		records = append(records, map[string]any{"PartitionKey": key, "Data": []byte(value)})
	}
	body := must(json.Marshal(map[string]any{"StreamName": p.outputs["ShopStreamName"], "Records": records}))(t)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, *p.cfg.BaseEndpoint, bytes.NewReader(body)))(t)
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", "Kinesis_20131202.PutRecords")
	credentials := must(p.cfg.Credentials.Retrieve(t.Context()))(t)
	err := v4.NewSigner().SignHTTP(t.Context(), credentials, request, fmt.Sprintf("%x", sha256.Sum256(body)), "kinesis", p.cfg.Region, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))(t)
	if response.StatusCode != http.StatusOK || decode[struct{ FailedRecordCount int }](t, answer).FailedRecordCount > 0 {
		t.Fatalf("PutRecords: %s %s", response.Status, answer)
	}
}

// aggregate packs values into one record, as the Kinesis Producer Library does.
func aggregate(key string, values ...string) string {
	const keyTable, records, keyIndex, data = 1, 3, 1, 3 // the fields' numbers
	field := func(message []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
	}
	message := field(nil, keyTable, []byte(key))
	for _, value := range values {
		record := protowire.AppendVarint(protowire.AppendTag(nil, keyIndex, protowire.VarintType), 0)
		message = field(message, records, field(record, data, []byte(value)))
	}
	return fmt.Sprintf("\xF3\x89\x9A\xC2%s%s", message, md5.Sum(message))
}
