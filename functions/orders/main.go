// Command orders routes three types of EventBridge event from one queue.
//
// OrderPlaced and OrderCancelled change a customer's items in DEDUP_TABLE, which has
// the keys PK and SK. The records share that table, as DEDUP_LAYOUT says:
//
//	key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl
//
// RefundIssued is posted to REFUND_URL: see refund.go.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/functions/internal/records"
)

const handlerTimeout = 10 * time.Second

func main() {
	awsConfig, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	layout, err := dynamostore.ParseLayout(sqsqueue.MustGetenv("DEDUP_LAYOUT"))
	if err != nil {
		log.Fatal(err)
	}
	p, err := newProvider(sqsqueue.MustGetenv("REFUND_URL"))
	if err != nil {
		log.Fatal(err)
	}
	table := sqsqueue.MustGetenv("DEDUP_TABLE")
	store, err := records.Open(awsConfig, table)
	if err != nil {
		log.Fatal(err)
	}
	consumer, err := newConsumer(store.WithLayout(layout), customers{table}, p)
	if err != nil {
		log.Fatal(err)
	}
	sqsqueue.Start(consumer, sqsqueue.Config{AWS: awsConfig, DeadLetterURL: os.Getenv("DLQ_URL")})
}

// newConsumer routes by detail-type, which is an EventBridge event's kind.
func newConsumer(store *dynamostore.Store, c customers, p provider) (*dedup.Consumer, error) {
	settings := dedup.Config{Name: "orders", Lane: dedup.Field("customer_id"), RideOut: 72 * time.Hour, Timeout: handlerTimeout}
	return dedup.NewRouter(settings,
		dedup.On("OrderPlaced", dedup.Field("order_id"), dedup.Transactional(store, c.place)),
		dedup.On("OrderCancelled", dedup.Field("order_id"), dedup.Transactional(store, c.cancel)),
		// An order may be refunded in parts, so each refund has its own key.
		dedup.On("RefundIssued", dedup.Field("refund_id"), dedup.Leased(store, p.refund)),
	)
}
