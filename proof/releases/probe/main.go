// Command probe is a function that covers what the reference functions leave out. It
// is compiled against both releases, so it must use only the first release's API.
//
// KEY, FINGERPRINT and MODE choose its settings. Its effect is a call to PAYMENT_URL.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

type message = dedup.Message[json.RawMessage]

var keys = map[string]dedup.Key{
	"":          dedup.Field("id"),
	"fields":    dedup.Field("tenant.name", "id"),
	"optional":  dedup.Field("id").Optional("part"),
	"hash":      dedup.BodyHash(),
	"envelope":  dedup.EnvelopeID(),
	"attribute": dedup.Attribute("request"),
	"message":   dedup.MessageID(),
}

var fingerprints = map[string]dedup.Fingerprint{
	"amount": dedup.FingerprintFields("amount"),
	"none":   dedup.NoFingerprint(),
}

func main() {
	awsConfig, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	store := dynamostore.New(awsConfig, sqsqueue.MustGetenv("DEDUP_TABLE"))
	steps, err := dedup.NewSteps(store, dedup.StepConfig{})
	if err != nil {
		log.Fatal(err)
	}
	cfg := dedup.Config{Name: "probe", Key: keys[os.Getenv("KEY")], Fingerprint: fingerprints[os.Getenv("FINGERPRINT")]}
	mode := dedup.Leased(store, func(ctx context.Context, m message) error { return call(ctx, m.IdempotencyKey()) })
	switch os.Getenv("MODE") {
	case "bytes":
		cfg.Decode = json.Unmarshal
	case "hold":
		cfg.HoldOnDoubt = true
	case "outbox":
		cfg.Outbox = sqsqueue.NewProducer(awsConfig)
		mode = dedup.Transactional(store, emit)
	case "steps":
		mode = dedup.Leased(store, func(ctx context.Context, m message) error { return runSteps(ctx, steps, m) })
	}
	consumer, err := dedup.New(cfg, mode)
	if err != nil {
		log.Fatal(err)
	}
	sqsqueue.Start(consumer, sqsqueue.Config{AWS: awsConfig, DeadLetterURL: os.Getenv("DLQ_URL")})
}

// emit sends the name of the release that ran the handler.
func emit(_ context.Context, _ *dynamostore.Tx, m message) error {
	return m.Emit(dedup.Outgoing{Queue: os.Getenv("OUTBOX_URL"), Body: os.Getenv("RELEASE")})
}

// runSteps runs a step that has an input and one that has none. Each returns the name
// of the release that ran it. A last call, which is not a step, shows both results.
func runSteps(ctx context.Context, steps *dedup.Steps, m message) error {
	work := func(ctx context.Context, a dedup.Attempt) (string, error) {
		return os.Getenv("RELEASE"), call(ctx, a.IdempotencyKey)
	}
	first, err := dedup.Do(ctx, steps, dedup.Step{Name: "with-input", Key: m.IdempotencyKey(), Input: m.Body}, work)
	if err != nil {
		return err
	}
	second, err := dedup.Do(ctx, steps, dedup.Step{Name: "without-input", Key: m.IdempotencyKey()}, work)
	if err != nil {
		return err
	}
	return call(ctx, first+" "+second)
}

// call reads the answer's status as the payments function does.
func call(ctx context.Context, key string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("PAYMENT_URL"), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return dedup.Uncertain(err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusPaymentRequired:
		return dedup.Permanent(errors.New("declined"))
	case http.StatusInternalServerError:
		return dedup.Uncertain(errors.New("no clear answer"))
	}
	return fmt.Errorf("status %d", resp.StatusCode)
}
