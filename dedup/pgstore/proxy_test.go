//go:build unix

package pgstore_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
)

// A proxy passes TCP through, until it is told to silence the connections that are open.
type proxy struct {
	listener net.Listener
	era      atomic.Int32
}

// newProxy points the configuration at a proxy for its server.
func newProxy(t *testing.T, config *pgx.ConnConfig) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &proxy{listener: listener}
	var target sync.Map
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != listener.Addr().String() { // a cancel request dials the connection's peer
			target.Store("address", address)
		}
		return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			address, _ := target.Load("address")
			server, err := net.Dial("tcp", address.(string))
			if err != nil {
				client.Close()
				continue
			}
			context.AfterFunc(t.Context(), func() { client.Close() })
			era := p.era.Load()
			go p.pass(client, server, era)
			go p.pass(server, client, era)
		}
	}()
	return p
}

func (p *proxy) silence() { p.era.Add(1) }

func (p *proxy) pass(from, to net.Conn, era int32) {
	defer to.Close()
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if p.era.Load() == era {
			_, _ = to.Write(buffer[:n])
		}
	}
}
