//go:build unix

package rabbitqueue_test

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup/rabbitqueue"
)

type config = rabbitqueue.Config

func (r *rig) wantRefusal(want string, change func(*config)) {
	r.Helper()
	cfg := r.cfg
	change(&cfg)
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	err := rabbitqueue.Consume(ctx, r.consumer(r.counting(nil)), cfg)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+r.log.String(), "s3cret") {
		r.Errorf("got %v, want %q and no password", err, want)
	}
}

// offline returns a rig that opens no socket.
func offline(t *testing.T, dial func() error) *rig {
	return &rig{TB: t, cfg: config{
		URL: "amqp://user:s3cret@127.0.0.1/", Queue: "q", DeadLetterQueue: "dead",
		AMQP: amqp.Config{Dial: func(string, string) (net.Conn, error) { return nil, dial() }},
	}}
}

func TestSettings(t *testing.T) {
	r := offline(t, func() error { return errors.New("no route") })
	for _, bad := range []string{
		"", "http://user:s3cret@127.0.0.1", "amqp://user:s3cret%@127.0.0.1", "amqp://user:s3cret/@127.0.0.1",
		"amqp://user:a@s3cret/b@127.0.0.1", "amqp://user:#s3cret@127.0.0.1", "amqp://user:1?s3cret@127.0.0.1", "amqp:user:s3cret@127.0.0.1",
	} {
		r.wantRefusal("Config.URL must", func(c *config) { c.URL = bad })
	}
	r.wantRefusal("no route", func(c *config) { c.URL = "amqp://user:s3cret%2F@127.0.0.1/a%40b" })
	r.wantRefusal("Config.Queue", func(c *config) { c.Queue = "" })
	r.wantRefusal("Config.DeadLetterQueue", func(c *config) { c.DeadLetterQueue = c.Queue })
	r.wantRefusal("Config.Prefetch", func(c *config) { c.Prefetch = 65536 })
	r.wantRefusal("Config.RetryDelay", func(c *config) { c.RetryDelay = 5 })
	r.wantRefusal("Config.MaxRetryDelay", func(c *config) { c.MaxRetryDelay = time.Millisecond })
	r.wantRefusal("Config.MaxWaiting", func(c *config) { c.MaxWaiting = -2 })
	r.wantRefusal("Config.Timeout", func(c *config) { c.Timeout = -1 })
	r.wantRefusal("Config.Drain", func(c *config) { c.Drain = -1 })
	r.wantRefusal("Config.AMQP.Recovery", func(c *config) { c.AMQP.Recovery = &amqp.Recovery{} })
	if err := rabbitqueue.Consume(t.Context(), nil, r.cfg); err == nil || !strings.Contains(err.Error(), "consumer is nil") {
		t.Errorf("a nil consumer gave %v", err)
	}
}

func TestStopWhileConnecting(t *testing.T) {
	dialling := make(chan struct{})
	r := offline(t, func() error {
		close(dialling)
		<-t.Context().Done()
		return errors.New("timed out")
	})
	stop := r.start(r.consumer(r.counting(nil)))
	<-dialling
	stop() // fails unless Consume returns nil
}

func testWrongSettings(r *rig) {
	r.wantRefusal("Config.Queue", func(c *config) { c.Queue += "-missing" })
	r.wantRefusal("Config.DeadLetterQueue", func(c *config) { c.DeadLetterQueue += "-missing" })
	r.wantRefusal("Config.Queue", func(c *config) { c.Queue += strings.Repeat("x", 256) })
	u, err := url.Parse(r.cfg.URL)
	r.must(err)
	r.wantRefusal("vhost", func(c *config) { c.URL = u.JoinPath("missing").String() })
	u.User = url.UserPassword(u.User.Username(), "s3cret")
	r.wantRefusal("username or password", func(c *config) { c.URL = u.String() })
}
