// Command slow is a function for tests. Its handler has one attempt, and waits until it is cancelled.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

func wait(ctx context.Context, _ dedup.Message[struct{ ID dedup.ID }]) error {
	<-ctx.Done()
	return ctx.Err()
}

func main() {
	timeout, err := time.ParseDuration(os.Getenv("HANDLER_TIMEOUT"))
	if err != nil {
		log.Fatal(err)
	}
	aws, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	cfg := dedup.Config{Name: "slow", Key: dedup.Field("id"), MaxAttempts: 1, Timeout: timeout}
	consumer, err := dedup.New(cfg, dedup.Repeatable(wait))
	if err != nil {
		log.Fatal(err)
	}
	sqsqueue.Start(consumer, sqsqueue.Config{AWS: aws, DeadLetterURL: os.Getenv("DLQ_URL")})
}
