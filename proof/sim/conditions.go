package sim

import (
	"fmt"

	"github.com/sqsonce/sqsonce/dedup"
)

// A condition is judged when its transaction reaches the table. It returns the
// error that the handler gave to Else, or nil if it holds.
type condition func(*call) error

// addConditions makes the transaction depend on what its handler has just read of
// m's lane and, if m is a withdrawal, on its deposit.
func (w *world) addConditions(tx *tx, m *message) {
	read := w.table.versions[m.Lane]
	tx.conditions = append(tx.conditions, func(c *call) error {
		if w.fault("rival writer", 0.1, c) {
			w.table.versions[m.Lane]++
		}
		if w.table.versions[m.Lane] != read {
			w.count("event: a handler loses a race")
			return dedup.ErrContention // which the oracle does not count as a failure
		}
		err := m.overdrawn()
		if err != nil && len(tx.effects) == 1 && !c.decided {
			w.count("event: a condition refuses a withdrawal")
			w.oracle.failed(tx.effects[0], err)
		}
		return err
	})
}

// refusal returns the store's error for the first condition that fails, if any does.
func (tx *tx) refusal(c *call) error {
	for _, check := range tx.conditions {
		if err := check(c); err != nil {
			return fmt.Errorf("%w: %w", dedup.ErrRefused, err)
		}
	}
	return nil
}

// overdrawn returns a withdrawal's objection, if its deposit has not landed.
func (p *payload) overdrawn() error {
	if p.nature == withdrawal && !p.deposit.done() {
		return p.shortfall
	}
	return nil
}
