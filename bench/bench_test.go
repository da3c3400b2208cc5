package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/internal/dev/emulator"
)

func TestCallsAreBilledByAWSsRules(t *testing.T) {
	big := `{"id":{"S":"` + strings.Repeat("x", 1500) + `"}}`
	for _, c := range []struct {
		operation, body string
		want            Usage
	}{
		{"PutItem", `{"Item":{"id":{"S":"a"}}}`, Usage{WriteRequests: 1, WriteUnits: 1}},
		{"PutItem", `{"Item":` + big + `}`, Usage{WriteRequests: 1, WriteUnits: 2}},
		{"TransactWriteItems", `{"TransactItems":[{"Put":{"Item":` + big + `}},{"Update":{}}]}`, Usage{WriteRequests: 1, WriteUnits: 6}},
		{"GetItem", `{}`, Usage{ReadRequests: 1, ReadUnits: 0.5}},
		{"BatchGetItem", `{"RequestItems":{"t":{"Keys":[{},{},{}],"ConsistentRead":true}}}`, Usage{ReadRequests: 1, ReadUnits: 3}},
	} {
		var got Usage
		if err := got.add(call{c.operation, []byte(c.body)}); err != nil || got != c.want {
			t.Errorf("%s costs %+v, %v; want %+v", c.operation, got, err, c.want)
		}
	}
	if new(Usage).add(call{"Scan", []byte("{}")}) == nil {
		t.Error("an unknown call was free")
	}
}

func newTestRig(t *testing.T, w workload) *rig {
	backend, stop := emulator.Start()
	t.Cleanup(stop)
	r, err := newRig(t.Context(), backend, w, contender{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.close(context.Background()) })
	return r
}

func TestAFunctionThatDoesNothingFailsTheCheck(t *testing.T) {
	for _, w := range workloads()[:3] {
		if err := newTestRig(t, w).check(t.Context(), 1); err == nil {
			t.Errorf("%s passed with no effects", w.name)
		}
	}
}

func TestTheProxySuppliesTheOldItem(t *testing.T) {
	r := newTestRig(t, workload{function: "inventory", items: 1})
	_, err := dynamodb.NewFromConfig(emulator.Config(r.servers[0].URL)).PutItem(t.Context(), &dynamodb.PutItemInput{
		TableName: &r.data, Item: map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: "stock#s-0"}},
		ConditionExpression: new("attribute_not_exists(id)"), ReturnValuesOnConditionCheckFailure: "ALL_OLD",
	})
	if refusal, ok := errors.AsType[*types.ConditionalCheckFailedException](err); !ok || refusal.Item["available"] == nil {
		t.Errorf("the refusal is %v, want one with the old item", err)
	}
}

func BenchmarkEngine(b *testing.B) {
	all := deduptest.Batch(orderBodies(engineMessages)...).Deliveries
	for b.Loop() {
		if err := process(b.Context(), all, 10); err != nil {
			b.Fatal(err)
		}
	}
}
