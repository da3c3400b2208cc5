//go:build localstack

package localstack

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
	"github.com/sqsonce/sqsonce/internal/dev/local"
	"github.com/sqsonce/sqsonce/internal/dev/provider"
)

func inventory() local.Config {
	return local.Config{Name: "inventory", Seed: []local.Item{{"id": "stock#widget", "available": json.Number("100")}}}
}

func order(id, sku string, quantity int) string {
	return fmt.Sprintf(`{"order_id":%q,"sku":%q,"quantity":%d}`, id, sku, quantity)
}

func TestAnOrderThroughSNSTakesStockOnceWhetherRawOrNot(t *testing.T) {
	t.Parallel()
	c := start(t, inventory())
	raw, wrapped := c.topic(t, true), c.topic(t, false)
	both, invalid := order("both", "widget", 1), order("invalid", "widget", 0)
	c.publish(t, raw, order("raw", "widget", 2), order("raw", "widget", 2), both, "not JSON")
	c.publish(t, wrapped, order("wrapped", "widget", 4), order("wrapped", "widget", 4), both, invalid)
	c.await(t, 8)

	suite.Expect(t, "stock", c.values(t, "available"), map[string]string{"stock#widget": "93"})
	letters := c.deadLetters(t)
	if len(letters) != 2 || len(letters["permanent"]) != 1 {
		t.Fatalf("the dead letters are %v, want one unreadable and one permanent", letters)
	}
	suite.Expect(t, "the raw dead letter", letters["unreadable"], []string{"not JSON"})
	type notification struct{ TopicArn, Message string }
	suite.Expect(t, "the wrapped dead letter", suite.Decode[notification](t, []byte(letters["permanent"][0])), notification{wrapped, invalid})
}

func TestAFIFOTopicsEntriesArePostedOncePastAPoisonMessage(t *testing.T) {
	t.Parallel()
	c := start(t, local.Config{Name: "ledger", FIFO: true})
	const first, second = `{"entry_id":"e-1","account":"a","amount_cents":700}`, `{"entry_id":"e-2","account":"a","amount_cents":-50}`
	c.publish(t, c.topic(t, true), first, first, "not JSON", second, first)
	c.await(t, 5)

	suite.Expect(t, "balances", c.values(t, "balance_cents"), map[string]string{"account#a": "650"})
	suite.Expect(t, "dead letters", c.deadLetters(t), map[string][]string{"unreadable": {"not JSON"}})

	c.redrive(t)
	c.await(t, 6)
	suite.Expect(t, "dead letters after a redrive", c.deadLetters(t), map[string][]string{"unreadable": {"not JSON"}})
}

func TestEventBridgesEventsAreRoutedOnce(t *testing.T) {
	t.Parallel()
	refunds := &provider.Provider{}
	bank := httptest.NewServer(refunds)
	t.Cleanup(bank.Close)
	c := start(t, local.Config{
		Name: "orders", Env: []string{"REFUND_URL=" + bank.URL},
		OneTable: true, Layout: "key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl",
	})
	c.rule(t, `{"source":["shop"]}`)
	for range 2 { // each copy gets a new event id, as it does when a producer retries
		c.putEvent(t, "OrderPlaced", `{"order_id":"o-1","customer_id":"c"}`)
		c.putEvent(t, "OrderCancelled", `{"order_id":"o-1","customer_id":"c"}`)
		c.putEvent(t, "RefundIssued", `{"refund_id":"r-1","order_id":"o-1","amount_cents":450}`)
	}
	c.await(t, 6)

	suite.Expect(t, "orders placed", c.values(t, "orders_placed"), map[string]string{"CUSTOMER#c": "1"})
	suite.Expect(t, "orders cancelled", c.values(t, "orders_cancelled"), map[string]string{"CUSTOMER#c": "1"})
	suite.Expect(t, "calls for refunds", len(refunds.Attempts()), 1)
	suite.Expect(t, "dead letters", c.deadLetters(t), map[string][]string{})
}

// LocalStack gives every notice the same sequencer, so an overwrite cannot be tested here.
func TestS3sNoticesAreCountedOnce(t *testing.T) {
	t.Parallel()
	c := start(t, local.Config{Name: "tally"}, "notices")
	notify := func(name string, how types.NotificationConfiguration) bucket {
		b := c.bucket(t, name)
		in := &s3.PutBucketNotificationConfigurationInput{Bucket: b.name, NotificationConfiguration: &how}
		suite.Must(b.s3.PutBucketNotificationConfiguration(t.Context(), in))(t)
		return b
	}
	created := []types.Event{"s3:ObjectCreated:*"}
	direct := notify("direct", types.NotificationConfiguration{QueueConfigurations: []types.QueueConfiguration{{QueueArn: &c.QueueARN, Events: created}}})
	topic := notify("topic", types.NotificationConfiguration{TopicConfigurations: []types.TopicConfiguration{{TopicArn: new(c.topic(t, false)), Events: created}}})
	bus := notify("bus", types.NotificationConfiguration{EventBridgeConfiguration: &types.EventBridgeConfiguration{}})
	for range 2 { // two rules deliver each event twice
		c.rule(t, `{"source":["aws.s3"],"detail":{"bucket":{"name":["bus"]}}}`)
	}
	const testEvents, notices = 2, 4
	direct.put(t, "día 1/a+b.txt", "one")
	topic.put(t, "día 1/a+b.txt", "four")
	bus.put(t, "report.txt", "seven")
	c.await(t, testEvents+notices)

	suite.Expect(t, "sizes", c.values(t, "tally"), map[string]string{"direct/día 1/a+b.txt": "3", "topic/día 1/a+b.txt": "4", "bus/report.txt": "5"})
	suite.Expect(t, "dead letters", c.deadLetters(t), map[string][]string{})
}

func TestAPointerIsFetchedFromS3AndRedrivenIfItsObjectWasMissing(t *testing.T) {
	t.Parallel()
	c := start(t, local.Config{Name: "tally"}, "pointers")
	pointer := func(key string) string {
		return fmt.Sprintf(`["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"payloads","s3Key":%q}]`, key)
	}
	payloads := c.bucket(t, "payloads")
	tooLargeForSQS := `{"invoice_id":"i-1","amount":30,"note":"` + strings.Repeat("x", 1<<20) + `"}`
	payloads.put(t, "first", tooLargeForSQS)
	payloads.put(t, "copy", tooLargeForSQS)
	c.send(t, pointer("first"), pointer("late"))
	c.publish(t, c.topic(t, false), pointer("copy"))
	c.await(t, 3)
	suite.Expect(t, "sum", c.values(t, "tally"), map[string]string{"invoices": "30"})
	suite.Expect(t, "dead letters", c.deadLetters(t), map[string][]string{"unreadable": {pointer("late")}})

	payloads.put(t, "late", `{"invoice_id":"i-2","amount":7}`)
	c.redrive(t)
	c.await(t, 4)
	suite.Expect(t, "sum after a redrive", c.values(t, "tally"), map[string]string{"invoices": "37"})
	suite.Expect(t, "dead letters after a redrive", c.deadLetters(t), map[string][]string{})
}
