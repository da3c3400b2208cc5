//go:build unix

package rabbitqueue_test

import (
	"context"
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
)

// BenchmarkOneInTwentySlow times the instant messages of a full queue, through a plain
// loop and through Consume in turn. With a long slow time, the prefetch sets the
// pace. With none, the processor and the broker do.
func BenchmarkOneInTwentySlow(b *testing.B) {
	const total, prefetch = 10_000, 100
	broker := servers.RabbitMQ(b)
	for _, slow := range []time.Duration{time.Second, 200 * time.Millisecond, 0} {
		b.Run(slow.String(), func(b *testing.B) {
			measure := func(consume func(*rig, func(body)) (stop func())) time.Duration {
				r := newRig(b, broker.URL, nil)
				r.cfg.Prefetch = prefetch
				r.send(numbered(0, total)...)
				var instant sync.WaitGroup
				instant.Add(total - total/20)
				start := time.Now()
				defer consume(r, func(m body) {
					if m.N%20 == 0 {
						time.Sleep(slow)
					} else {
						instant.Done()
					}
				})()
				instant.Wait()
				return time.Since(start)
			}
			var plain, ours time.Duration
			for b.Loop() {
				plain += measure(plainLoop)
				ours += measure(throughConsume)
			}
			instant := float64(b.N * (total - total/20))
			b.ReportMetric(instant/plain.Seconds(), "plain-msgs/s")
			b.ReportMetric(instant/ours.Seconds(), "msgs/s")
			b.ReportMetric(100*plain.Seconds()/ours.Seconds(), "%-of-plain")
		})
	}
}

func plainLoop(r *rig, handle func(body)) (stop func()) {
	r.dial()
	r.must(r.ch.Qos(r.cfg.Prefetch, 0, false))
	deliveries, err := r.ch.Consume(r.cfg.Queue, "plain", false, false, false, false, nil)
	r.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		for d := range deliveries {
			running.Go(func() {
				var m body
				if err := json.Unmarshal(d.Body, &m); err != nil {
					r.Error(err)
				}
				handle(m)
				if err := d.Ack(false); err != nil {
					r.Error(err)
				}
			})
		}
	})
	return func() {
		r.must(r.ch.Cancel("plain", false))
		running.Wait()
	}
}

func throughConsume(r *rig, handle func(body)) (stop func()) {
	c, err := dedup.New(dedup.Config{Name: "bench", Key: dedup.MessageID(), Logger: r.cfg.Logger},
		dedup.Transactional(&r.store, func(_ context.Context, _ tx, m message) error {
			handle(m.Body)
			return nil
		}))
	r.must(err)
	return r.start(c)
}
