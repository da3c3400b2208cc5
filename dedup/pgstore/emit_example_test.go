package pgstore_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
)

// An HTTP handler stores an order and emits a message, both or neither. A relay sends it.
func ExampleOutbox() {
	var (
		ctx         = context.Background()
		pool        *pgxpool.Pool // from pgxpool.New
		sender      dedup.Sender  // from sqsqueue.NewProducer or rabbitqueue.NewSender
		shippingURL string
	)
	outbox := pgstore.Outbox{Sender: sender} // apply outbox.Schema() as a migration

	http.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			var id int64
			err := tx.QueryRow(ctx, `INSERT INTO orders (item) VALUES ($1) RETURNING id`, r.FormValue("item")).Scan(&id)
			if err != nil {
				return err
			}
			return outbox.Emit(ctx, tx, dedup.Outgoing{Queue: shippingURL, Body: fmt.Sprintf(`{"order_id":%d}`, id)})
		})
		if err != nil {
			http.Error(w, "the order may not have been placed", http.StatusInternalServerError)
		}
	})

	// The relay may run beside the HTTP server, or in another process.
	relay := pgstore.Relay{Pool: pool, Outbox: outbox}
	if err := relay.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
