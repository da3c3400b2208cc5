package rabbitqueue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func TestADeferralMayOutlastMaxRetryDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const asked = 10 * time.Minute
		putOff := func(context.Context, dedup.Message[struct{}]) error { return dedup.RetryAfter(nil, asked) }
		consumer, err := dedup.New(dedup.Config{Name: "jobs", Key: dedup.Field("id")}, dedup.Leased(new(deduptest.Store), putOff))
		if err != nil {
			t.Fatal(err)
		}
		cfg := Config{RetryDelay: time.Second, MaxRetryDelay: time.Minute}
		s := &session{worker: &worker{consumer: consumer, cfg: cfg, work: t.Context()}, open: t.Context()}
		m := newMessage(amqp.Delivery{Body: []byte(`{"id":1}`)}, nil)
		s.process([]*message{m}, func(*message) {})
		start := time.Now()
		s.wait(m)
		if waited := time.Since(start); waited != asked {
			t.Errorf("it waited %v, want %v", waited, asked)
		}
	})
}
