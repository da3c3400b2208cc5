//go:build unix

package rabbitqueue_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/rabbitqueue"
)

func (r *rig) sender(cfg rabbitqueue.SenderConfig) *rabbitqueue.Sender {
	cfg.URL = r.cfg.URL
	cfg.Logger = r.cfg.Logger
	s, err := rabbitqueue.NewSender(cfg)
	r.must(err)
	r.Cleanup(s.Close)
	return s
}

func (r *rig) outgoing(id string) dedup.Outgoing {
	return dedup.Outgoing{Queue: r.cfg.Queue, ID: id, Body: "{}", Group: "g", Attributes: map[string]string{"a": "b"}}
}

func (r *rig) wantError(err error, text string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.Errorf("got %v, want %q", err, text)
	}
}

func testSender(r *rig) {
	s := r.sender(rabbitqueue.SenderConfig{})
	var all []dedup.Outgoing
	for n := range 10 {
		all = append(all, r.outgoing(fmt.Sprint(n)))
	}
	r.must(s.Send(r.Context(), append(all, r.outgoing(""))...))
	for _, o := range all {
		d := r.get(r.cfg.Queue, true)
		if d.MessageId != o.ID || d.DeliveryMode != amqp.Persistent || string(d.Body) != o.Body ||
			d.Headers["a"] != "b" || d.Headers[rabbitqueue.GroupHeader] != "g" || d.Headers[dedup.IDAttribute] != o.ID {
			r.Errorf("message %s arrived as %+v", o.ID, d)
		}
	}
	if r.get(r.cfg.Queue, true).MessageId == "" {
		r.Error("no id was made")
	}
	s.Close()
	r.wantError(s.Send(r.Context(), all...), "closed")
}

// Nothing overtakes a message that is refused.
func testSenderRefused(r *rig) {
	s := r.sender(rabbitqueue.SenderConfig{})
	first := dedup.Outgoing{Queue: r.cfg.Queue + "-full"}
	r.wantError(s.Send(r.Context(), first, r.outgoing("early")), "NO_ROUTE")
	r.declare(first.Queue, amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	r.wantError(s.Send(r.Context(), first, r.outgoing("early")), "did not take")
	r.wantError(r.sender(rabbitqueue.SenderConfig{Exchange: "missing"}).Send(r.Context(), first), "exchange is missing")
	r.must(s.Send(r.Context(), r.outgoing("last")))
	if id := r.get(r.cfg.Queue, true).MessageId; id != "last" {
		r.Errorf("message %s arrived", id)
	}
}

func testSenderReconnects(r *rig) {
	var n network
	s := r.sender(rabbitqueue.SenderConfig{AMQP: amqp.Config{Dial: n.dial}, Timeout: 3 * time.Second})
	sends := func() bool { return s.Send(r.Context(), r.outgoing("1")) == nil }
	r.await("a send", sends)
	n.cut()
	r.await("a send after the cut", sends)
	n.silence()
	r.wantError(s.Send(r.Context(), r.outgoing("2")), "did not answer within 3s")
	r.await("a send after the silence", sends)
	n.silence()
	s.Close()
	r.awaitLog("would not close")
}

func testOutbox(r *rig) {
	next := r.cfg.Queue + "-next"
	r.declare(next, nil)
	c, err := dedup.New(dedup.Config{Name: "test", Key: dedup.MessageID(), Outbox: r.sender(rabbitqueue.SenderConfig{}), Logger: r.cfg.Logger},
		r.counting(func(_ context.Context, m message) error {
			return m.Emit(dedup.Outgoing{Queue: next, Body: "after " + m.ID})
		}))
	r.must(err)
	r.send(numbered(0, 1)...)
	r.start(c)
	if d := r.get(next, true); string(d.Body) != "after 0" || d.MessageId == "" {
		r.Errorf("got %+v", d)
	}
}

func TestSenderChecks(t *testing.T) {
	r := offline(t, nil)
	s := r.sender(rabbitqueue.SenderConfig{AMQP: r.cfg.AMQP})
	long := strings.Repeat("x", 256)
	for want, o := range map[string]dedup.Outgoing{
		"no Queue":   {},
		"ID":         {Queue: "q", ID: long},
		"Body":       {Queue: "q", Body: strings.Repeat("x", 16<<20+1)},
		"Attributes": {Queue: "q", Group: strings.Repeat(long, 512)},
		"name":       {Queue: "q", Attributes: map[string]string{long: ""}},
		"CC":         {Queue: "q", Attributes: map[string]string{"CC": ""}},
	} {
		r.wantError(s.Check(o), want)
		r.wantError(s.Send(t.Context(), r.outgoing("1"), o), want)
	}
	_, err := rabbitqueue.NewSender(rabbitqueue.SenderConfig{})
	r.wantError(err, "SenderConfig.URL")
}

func TestDiallingHasALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := offline(t, nil)
		r.cfg.AMQP.Dial = func(string, string) (net.Conn, error) {
			unanswered, _ := net.Pipe()
			return unanswered, nil
		}
		r.wantError(r.sender(rabbitqueue.SenderConfig{AMQP: r.cfg.AMQP}).Send(t.Context(), r.outgoing("1")), "did not answer within 30s")
	})
}
