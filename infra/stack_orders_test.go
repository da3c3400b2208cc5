//go:build stack

package infra_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/internal/dev/provider"
)

func (s *stack) routesEachEventOnce(t *testing.T) {
	const orderFormat = `{"order_id":%q,"customer_id":"c-1"}`
	// Each repeat gets a new event id, as it does when a producer retries.
	for range 3 {
		s.publish(t, "OrderPlaced", fmt.Sprintf(orderFormat, "kept"))
		s.publish(t, "OrderPlaced", fmt.Sprintf(orderFormat, "dropped"))
		s.publish(t, "OrderCancelled", fmt.Sprintf(orderFormat, "dropped"))
		s.publish(t, "OrderCancelled", fmt.Sprintf(orderFormat, "overtaken"))
		s.publish(t, "RefundIssued", `{"refund_id":"r-1","order_id":"dropped","amount_cents":450}`)
		s.publish(t, "OrderGifted", fmt.Sprintf(orderFormat, "kept")) // the rule does not match it
	}
	s.awaitOrders(t, "CUSTOMER#c-1", "ORDER#overtaken", "order_status")
	s.publish(t, "OrderPlaced", fmt.Sprintf(orderFormat, "overtaken"))
	s.awaitOrders(t, "DEDUP#orders#OrderPlaced#overtaken", "RECORD", "status")

	for id, want := range map[string]string{"kept": "placed", "dropped": "cancelled", "overtaken": "cancelled"} {
		expect(t, "status of "+id, s.ordersValue(t, "CUSTOMER#c-1", "ORDER#"+id, "order_status"), want)
	}
	expect(t, "orders placed", s.ordersValue(t, "CUSTOMER#c-1", "TOTALS", "orders_placed"), "3")
	expect(t, "orders cancelled", s.ordersValue(t, "CUSTOMER#c-1", "TOTALS", "orders_cancelled"), "2")
	var calls []string
	for _, a := range s.refunds.Attempts() {
		calls = append(calls, fmt.Sprintf("%s %d %s", a.Order, a.AmountCents, a.Result))
	}
	expect(t, "calls for refunds", calls, []string{"dropped 450 " + string(provider.Charged)})
	expect(t, "the refund's record", s.ordersValue(t, "DEDUP#orders#RefundIssued#r-1", "RECORD", "status"), "COMPLETED")
	expect(t, "dead letters", s.takeDeadLetters(t, "Orders"), map[string]string{})
}

// publish calls PutEvents by hand, to keep EventBridge's client out of the library's go.mod.
func (s *stack) publish(t *testing.T, detailType, detail string) {
	t.Helper()
	entry := map[string]string{"EventBusName": s.outputs["OrdersEventBusName"], "Source": "shop", "DetailType": detailType, "Detail": detail}
	body := must(json.Marshal(map[string]any{"Entries": []any{entry}}))(t)
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, *s.cfg.BaseEndpoint, bytes.NewReader(body)))(t)
	req.Header.Set("Content-Type", "application/x-amz-json-1.1")
	req.Header.Set("X-Amz-Target", "AWSEvents.PutEvents")
	sum := sha256.Sum256(body)
	credentials := must(s.cfg.Credentials.Retrieve(t.Context()))(t)
	err := v4.NewSigner().SignHTTP(t.Context(), credentials, req, hex.EncodeToString(sum[:]), "events", s.cfg.Region, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer := must(io.ReadAll(resp.Body))(t)
	if resp.StatusCode != http.StatusOK || decode[struct{ FailedEntryCount int }](t, answer).FailedEntryCount > 0 {
		t.Fatalf("PutEvents answered %d: %s", resp.StatusCode, answer)
	}
}

// awaitOrders waits for an attribute to appear, and then drains the queue. An empty
// queue alone proves nothing, as a bus may deliver after PutEvents has returned.
func (s *stack) awaitOrders(t *testing.T, pk, sk, attribute string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for s.ordersValue(t, pk, sk, attribute) == "" {
		if time.Now().After(deadline) {
			t.Fatalf("the item %s, %s never got its %s", pk, sk, attribute)
		}
		time.Sleep(200 * time.Millisecond)
	}
	s.drain(t, "Orders")
}

func (s *stack) ordersValue(t *testing.T, pk, sk, attribute string) string {
	t.Helper()
	key := map[string]types.AttributeValue{"PK": &types.AttributeValueMemberS{Value: pk}, "SK": &types.AttributeValueMemberS{Value: sk}}
	return s.valueAt(t, "OrdersTableName", key, attribute)
}

func (s *stack) hasAllButOrdersOf(t *testing.T, full *stack) {
	expect(t, "resources", slices.Sorted(maps.Keys(physicalIDs(t, s.cfg, s.name))), namesBesideOrders(physicalIDs(t, s.cfg, full.name)))
	expect(t, "outputs", slices.Sorted(maps.Keys(s.outputs)), namesBesideOrders(full.outputs))
}

func namesBesideOrders[V any](byName map[string]V) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(byName)), func(name string) bool { return strings.HasPrefix(name, "Orders") })
}
