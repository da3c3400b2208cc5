//go:build unix

package rabbitqueue_test

import (
	"net"
	"sync/atomic"
)

// A network dials the test's broker, and can break the connections that it has made.
type network struct{ sockets list[*socket] }

type socket struct {
	net.Conn
	silent atomic.Bool
}

func (s *socket) Write(p []byte) (int, error) {
	if s.silent.Load() {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

func (n *network) dial(protocol, address string) (net.Conn, error) {
	conn, err := net.Dial(protocol, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn}
	n.sockets.add(s)
	return s, nil
}

func (n *network) cut() {
	for _, s := range n.sockets.all() {
		s.Close()
	}
}

// silence loses whatever is written to the connections from now on.
func (n *network) silence() {
	for _, s := range n.sockets.all() {
		s.silent.Store(true)
	}
}
