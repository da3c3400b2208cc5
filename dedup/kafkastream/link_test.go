//go:build unix

package kafkastream_test

import (
	"context"
	"encoding/binary"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A link is the network between a worker and the broker. It is a dialer and not a proxy,
// since a client goes on to the address that the broker gives for itself.
type link struct {
	silent        atomic.Bool
	silentFetches atomic.Bool // only connections that have fetched are silent

	mu       sync.Mutex
	refusing bool
	conns    []*linkConn
}

func (l *link) dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusing {
		return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	linked := &linkConn{Conn: conn, link: l}
	l.conns = append(l.conns, linked)
	return linked, nil
}

// refuse closes every connection, and refuses new ones.
func (l *link) refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = true
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns = nil
}

// refuseFetches closes only the connections that have fetched, and refuses new ones.
func (l *link) refuseFetches() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = true
	for _, conn := range l.conns {
		if conn.fetched.Load() {
			conn.Close()
		}
	}
}

// silence drops the bytes of every connection, old or new, in both directions.
func (l *link) silence() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = false
	l.silent.Store(true)
}

func (l *link) restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = false
	l.silent.Store(false)
	l.silentFetches.Store(false)
}

// hasConns reports whether it has accepted a connection since the last call of refuse.
func (l *link) hasConns() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns) > 0
}

// A linkConn that has dropped bytes stays silent, as TCP delivers nothing past a gap.
type linkConn struct {
	net.Conn
	link    *link
	dropped atomic.Bool
	fetched atomic.Bool
}

func (c *linkConn) drops() bool {
	if c.link.silent.Load() || c.link.silentFetches.Load() && c.fetched.Load() {
		c.dropped.Store(true)
	}
	return c.dropped.Load()
}

func (c *linkConn) Write(p []byte) (int, error) {
	// The client writes each request whole, and its key follows four bytes of length.
	if kmsg.Key(binary.BigEndian.Uint16(p[4:])) == kmsg.Fetch {
		c.fetched.Store(true)
	}
	if c.drops() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *linkConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.drops() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}
