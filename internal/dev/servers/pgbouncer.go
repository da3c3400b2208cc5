//go:build unix

package servers

import (
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// PgBouncer starts PgBouncer in transaction mode, with one connection to the server.
func PgBouncer(t testing.TB, postgres *Server) *Server {
	t.Helper()
	u, err := url.Parse(postgres.URL)
	if err != nil {
		t.Fatal(err)
	}
	s := newServer(t)
	port := freePort(t)
	target := "host=" + u.Hostname() + " port=" + u.Port() + " user=" + u.User.Username()
	if password, ok := u.User.Password(); ok {
		target += " password=" + password
	}
	settings := []string{
		"[databases]", "* = " + target, "[pgbouncer]", "listen_addr = 127.0.0.1", "listen_port = " + port,
		"unix_socket_dir =", "auth_type = any", "pool_mode = transaction", "default_pool_size = 1",
	}
	if os.Geteuid() == 0 { // it refuses to run as root
		settings = append(settings, "user = nobody")
	}
	config := s.write("pgbouncer.ini", strings.Join(settings, "\n")+"\n")
	u.Host = "127.0.0.1:" + port
	s.URL = u.String()
	s.ready = "process up"
	s.command = func() *exec.Cmd { return exec.Command(find("/usr/sbin/pgbouncer"), config) }
	s.Start()
	return s
}
