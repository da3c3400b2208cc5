package kafkastream_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/kafkastream"
)

func ExampleConsume() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	type order struct {
		ID string `json:"order_id"`
	}
	store := new(deduptest.Store) // in production, a pgstore, dynamostore or redisstore
	consumer, err := dedup.New(dedup.Config{Name: "shipping", Key: dedup.Field("order_id")},
		dedup.Leased(store, func(_ context.Context, m dedup.Message[order]) error {
			fmt.Println("shipping", m.Body.ID)
			return nil
		}))
	if err != nil {
		log.Print(err)
		return
	}
	awsConfig, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	err = kafkastream.Consume(ctx, consumer, kafkastream.Config{
		Brokers: strings.Split(os.Getenv("KAFKA_BROKERS"), ","), Group: "shipping", Topics: []string{"orders"},
		AWS: awsConfig, DeadLetterURL: os.Getenv("DEAD_LETTER_URL"), ReplayURL: os.Getenv("REPLAY_URL"),
	})
	if err != nil {
		log.Print(err)
	}
}
