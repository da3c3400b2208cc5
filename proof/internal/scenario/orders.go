package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqsonce/sqsonce/internal/dev/local"
	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/dev/provider"
)

const (
	ordersLayout = "key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl"
	eventFormat  = `{"version":"0","id":"event-%d","source":"shop","detail-type":%q,"detail":%s}`
)

// Orders sends three types of EventBridge event to one router, whose records share its table.
// Some cancellations come before their orders. bank takes the refunds, and must be served at url.
func Orders(load Load, bank *provider.Provider, url string) *Scenario {
	events := 0
	event := func(kind, format string, args ...any) msgfile.Message {
		events++
		return message("", eventFormat, events, kind, fmt.Sprintf(format, args...))
	}
	const change = `{"order_id":%q,"customer_id":"c-%d"}`
	// Each round of five events is about two orders.
	round := []struct {
		kind  string
		order int
	}{{"OrderPlaced", 0}, {"OrderCancelled", 1}, {"OrderPlaced", 1}, {"RefundIssued", 1}, {"OrderCancelled", 0}}
	counts := map[string]int64{} // by kind
	statuses := map[string]string{}
	refunds := map[string]int64{}

	s := compose("orders", load, func(i int) (string, msgfile.Message) {
		step := round[i%len(round)]
		n := 2*(i/len(round)) + step.order
		if step.kind == "OrderCancelled" && n%4 == 0 {
			step.kind = "RefundIssued" // so that some orders stay placed
		}
		order := fmt.Sprintf("o-%d", n)
		counts[step.kind]++
		switch {
		case step.kind == "RefundIssued":
			refunds[order] = price(n)
			return "RefundIssued#r-" + order, event(step.kind, `{"refund_id":"r-%s","order_id":%[1]q,"amount_cents":%d}`, order, price(n))
		case step.kind == "OrderCancelled":
			statuses["ORDER#"+order] = "cancelled"
		case statuses["ORDER#"+order] == "":
			statuses["ORDER#"+order] = "placed"
		}
		return step.kind + "#" + order, event(step.kind, change, order, load.item(n))
	},
		event("OrderPlaced", change, "o-0", 999),
		plant{what: "a type with no route", message: event("OrderGifted", change, "o-0", 0)})

	s.Config.Layout = ordersLayout
	s.Config.OneTable = true
	s.Config.Env = []string{"REFUND_URL=" + url}
	s.records = prefixedRecords
	s.checkFirst(func(got Result) []Row {
		return slices.Concat(customerRows(got.Items, counts, statuses), refundRows(bank.Attempts(), refunds))
	})
	return s
}

// prefixedRecords picks the records out of the orders table, and gives each the id that the checks read.
func prefixedRecords(items []local.Item) (records []local.Item) {
	for _, it := range items {
		id, isRecord := strings.CutPrefix(fmt.Sprint(it["PK"]), "DEDUP#")
		if isRecord && it["SK"] == "RECORD" {
			it["id"] = id
			records = append(records, it)
		}
	}
	return records
}

func customerRows(items []local.Item, counts map[string]int64, statuses map[string]string) []Row {
	var placed, cancelled int64
	right := 0
	for _, it := range items {
		sk := fmt.Sprint(it["SK"])
		if sk == "TOTALS" {
			placed += max(0, integer(it["orders_placed"]))
			cancelled += max(0, integer(it["orders_cancelled"]))
		} else if it["order_status"] == statuses[sk] {
			right++
		}
	}
	return []Row{
		Equal("orders counted as placed", counts["OrderPlaced"], placed),
		Equal("orders counted as cancelled", counts["OrderCancelled"], cancelled),
		Equal("orders with the right status", len(statuses), right),
	}
}

// refundRows is providerRows in the words of refunds.
func refundRows(attempts []provider.Attempt, amounts map[string]int64) []Row {
	rows := providerRows(attempts, amounts)
	for i := range rows {
		rows[i].What = strings.Replace(rows[i].What, "charged", "refunded", 1)
	}
	return rows
}
