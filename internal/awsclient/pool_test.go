package awsclient_test

import (
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsonce/sqsonce/internal/awsclient"
)

// Connections that died while a function was frozen look alive until they are used.
func TestACallOutlivesAPoolOfDeadConnections(t *testing.T) {
	const pooled = 10
	for name, playDead := range map[string]http.HandlerFunc{
		"silent": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"reset": func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			_ = conn.(*net.TCPConn).SetLinger(0)
			conn.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				used               sync.Map // by the client's address
				arrived, deadCalls atomic.Int64
			)
			full := make(chan struct{})
			cfg, _ := load(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				_, dead := used.LoadOrStore(r.RemoteAddr, true)
				if dead {
					deadCalls.Add(1)
					playDead(w, r)
					return
				}
				if arrived.Add(1) == pooled {
					close(full)
				}
				<-full
				_, _ = io.WriteString(w, "{}")
			})
			client := dynamodb.NewFromConfig(awsclient.Tune(cfg, time.Second))
			mustCall := func() {
				if err := call(t, client); err != nil {
					t.Error(err)
				}
			}
			inBatches(1, pooled, mustCall)
			mustCall()
			if deadCalls.Load() == 0 {
				t.Error("no dead connection was tried")
			}
		})
	}
}
