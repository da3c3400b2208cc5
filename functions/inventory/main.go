// Command inventory takes stock for each order, exactly once.
//
// It reads {"order_id":"o-1","sku":"widget","quantity":2} and lowers
// "available" on the item stock#widget in DATA_TABLE. With PAYMENTS_QUEUE_URL
// it also has orders paid for: see saga.go.
package main

import (
	"context"
	"log"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/functions/internal/records"
)

type order struct {
	SKU      dedup.ID `json:"sku"`
	Quantity int64    `json:"quantity"`
}

type inventory struct{ table string }

func main() {
	awsConfig, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	store, err := records.Open(awsConfig, sqsqueue.MustGetenv("DEDUP_TABLE"))
	if err != nil {
		log.Fatal(err)
	}
	inv := inventory{table: sqsqueue.MustGetenv("DATA_TABLE")}
	cfg, mode := settings(), dedup.Grouped(store, inv.reserve)
	if queue := strings.TrimSpace(os.Getenv("PAYMENTS_QUEUE_URL")); queue != "" {
		s, err := newSaga(inv, sqsqueue.NewProducer(awsConfig), queue)
		if err != nil {
			log.Fatal(err)
		}
		cfg, mode = s.settings(), dedup.Grouped(store, s.handle)
	}
	consumer, err := dedup.New(cfg, mode)
	if err != nil {
		log.Fatal(err)
	}
	sqsqueue.Start(consumer, sqsqueue.Config{AWS: awsConfig, DeadLetterURL: os.Getenv("DLQ_URL")})
}

func settings() dedup.Config {
	return dedup.Config{Name: "inventory", Key: dedup.Field("order_id"), Lane: dedup.Field("sku"), RideOut: 72 * time.Hour}
}

// reserve folds orders into one update for each SKU. If they do not all fit the
// stock, it is called again with fewer, until the one that does not stands alone.
func (inv inventory) reserve(_ context.Context, tx *dynamostore.Tx, orders []dedup.Message[order]) error {
	stock := changes{}
	for _, m := range orders {
		if err := stock.take(m.Body); err != nil {
			return err
		}
	}
	stock.stage(tx, inv.table)
	return nil
}
