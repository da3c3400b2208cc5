package main

import (
	"strings"
	"testing"
)

func TestExplainSaysWhatItDidNotRead(t *testing.T) {
	m := newTeam(t)
	m.put(inDoubt("orders#Placed#o-3"))
	delete(m.env, "DEDUP_TABLE")
	m.expect(0, "use --function pay --consumer orders")
	m.expect(0, "explain o-3", "No records were read", "sqsonce use --endpoint "+m.endpoint+" --table TABLE", "!No record or", "!spelling")
	m.expect(0, "explain o-3 --table missing", "No records were read", "!No record or", "!spelling")
	m.paste(strings.Replace(m.printed("o-3", "Say which table")[0], "TABLE", m.table, 1))
	m.expect(0, "explain o-3", "orders#Placed#o-3: doubt", "!sqsonce use")
	m.expect(0, "explain o-4", "No record or dead letter", "spelling")
	delete(m.env, "DLQ_URL")
	m.expect(0, "explain o-4", "No dead letters were read", "sqsonce use --dlq QUEUE --endpoint", "!No record or")
}

func TestExplainsCommandsWorkForAFunctionAndASavedTarget(t *testing.T) {
	for _, c := range []struct{ use, flags string }{
		{flags: " --function pay"},
		{use: "--function pay --consumer payments"},
		{use: "--stack shop"},
	} {
		m := newTeam(t)
		checkout := checkoutIn(m.shop)
		if c.use != "" {
			m.expect(0, "use "+c.use)
		}
		checkout.fail["charge"] = errHungUp
		checkout.send(firstOrder, "failed")
		checkout.deliver("held")
		m.paste(m.printed("o-1"+c.flags, "If it did not", "Send the dead letter back")...)
		checkout.deliver("processed")
		checkout.wantEffects("charge 100", "email 100")
		m.expect(0, "explain o-1"+c.flags, "payments#o-1: done", "!called twice")
	}
}

func TestExplainsCommandsWorkForANameThatASavedStackLacks(t *testing.T) {
	m := newTeam(t)
	m.put(inDoubt("refunds#o-1"))
	m.expect(0, "use --stack shop")
	m.paste(m.printed("o-1", "If it did not")...)
	m.expect(0, "explain o-1", "refunds#o-1: ready")
}
