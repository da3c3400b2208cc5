package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/dedup"
)

// A sagaPayment is a payment that may have come from inventory, which adds
// "reserved_stock":{"sku":"widget","quantity":2}.
type sagaPayment struct {
	payment payment
	OrderID dedup.ID `json:"order_id"`
	Stock   *struct {
		SKU      dedup.ID `json:"sku"`
		Quantity int64    `json:"quantity"`
	} `json:"reserved_stock"`
}

func (p *sagaPayment) UnmarshalJSON(data []byte) error {
	type fields sagaPayment
	if err := p.payment.UnmarshalJSON(data); err != nil {
		return err
	}
	return json.Unmarshal(data, (*fields)(p))
}

// A saga asks inventory to release the stock of an order that is declined.
type saga struct {
	provider  provider
	steps     *dedup.Steps
	sender    dedup.Sender
	inventory string // the queue's URL
}

func newSaga(p provider, store dedup.Store, sender dedup.Sender, inventory string) (saga, error) {
	if err := sender.Check(dedup.Outgoing{Queue: inventory, Body: "{}"}); err != nil {
		return saga{}, fmt.Errorf("INVENTORY_QUEUE_URL must be the URL of a standard queue: %w", err)
	}
	steps, err := dedup.NewSteps(store, dedup.StepConfig{})
	return saga{p, steps, sender, inventory}, err
}

// charge acknowledges a decline once its release is sent. As a dead letter, it
// would invite a redrive for stock that is no longer held.
func (s saga) charge(ctx context.Context, m dedup.Message[sagaPayment]) error {
	p := m.Body
	if p.Stock == nil {
		return s.provider.post(ctx, p.payment, m.IdempotencyKey())
	}
	if p.Stock.SKU == "" || p.Stock.Quantity <= 0 {
		return dedup.Permanent(errors.New("reserved_stock needs a sku and a positive quantity"))
	}
	if v, err := s.decide(ctx, p, m.IdempotencyKey()); err != nil || !v.Declined {
		return err
	}
	release, err := json.Marshal(map[string]any{"order_id": p.OrderID, "saga": "release", "sku": p.Stock.SKU, "reserved": p.Stock.Quantity})
	if err != nil {
		return err
	}
	return s.sender.Send(ctx, dedup.Outgoing{Queue: s.inventory, Body: string(release), ID: m.IdempotencyKey()})
}

type verdict struct {
	Declined bool `json:"declined"`
}

// decide returns a decline only once it is on record. A provider that is asked
// again may accept, and by then the stock could be sold to someone else.
func (s saga) decide(ctx context.Context, p sagaPayment, key string) (verdict, error) {
	step := dedup.Step{Name: "charge", Key: string(p.OrderID), Input: json.RawMessage(p.payment.whole)}
	asked := false
	v, err := dedup.Do(ctx, s.steps, step, func(ctx context.Context, _ dedup.Attempt) (verdict, error) {
		asked = true
		err := s.provider.post(ctx, p.payment, key)
		if errors.Is(err, errDeclined) {
			return verdict{Declined: true}, nil
		}
		return verdict{}, err
	})
	if err != nil || !v.Declined || !asked {
		return v, err
	}
	// Do succeeds even if it could not record, or a later attempt took over. So read it back.
	return dedup.Do(ctx, s.steps, step, func(context.Context, dedup.Attempt) (verdict, error) {
		return verdict{}, errors.New("the decline was not recorded")
	})
}
