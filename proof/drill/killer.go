package main

import (
	"net/http"
	"sync/atomic"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/dev/local"
	"github.com/sqsonce/sqsonce/proof/internal/scenario"
)

const (
	killerOrder = "p-killer"
	killerBody  = `{"order_id":"` + killerOrder + `","amount_cents":999}`
)

// A killer is a payment that costs its worker its life, each time that it reaches the provider.
type killer struct {
	runner atomic.Pointer[local.Runner]
	kills  atomic.Int64
}

func (k *killer) plantIn(payments *scenario.Scenario) {
	payments.Plant("kills its worker", killerOrder, killerBody)
	payments.Started = k.runner.Store
	payments.Checks = append(payments.Checks, k.rows)
}

// watchProvider kills the worker that posts the payment, which is never answered.
func (k *killer) watchProvider(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var payment struct {
			Order string `json:"order_id"`
		}
		peek(req, &payment)
		if payment.Order != killerOrder {
			next.ServeHTTP(w, req)
			return
		}
		killed := k.runner.Load().Kill(func(body string) bool { return body == killerBody })
		if killed {
			k.kills.Add(1)
		}
		<-req.Context().Done()
	})
}

func (k *killer) rows(got scenario.Result) []scenario.Row {
	var own, others int
	for _, letter := range got.DeadLetters {
		switch {
		case letter.Reason != string(dedup.ReasonCrashed):
		case letter.Body == killerBody:
			own = 1 // its letter may be sent twice
		default:
			others++
		}
	}
	return []scenario.Row{
		// A random kill may come first, so the payment need not cause all five deaths.
		scenario.AtLeast("workers killed by "+killerOrder, 1, int(k.kills.Load())),
		scenario.Equal(killerOrder+" dead-lettered as crashed", 1, own),
		scenario.Equal("others dead-lettered as crashed", 0, others),
	}
}
