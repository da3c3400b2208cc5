//go:build unix

package pairings

import (
	"encoding/json"
	random "math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/sqsonce/sqsonce/internal/dev/servers"
)

const (
	ledgerRecords    = 20_000
	ledgerPartitions = 4
	ledgerAccounts   = 40
	ledgerUpsets     = 8 // of which every fourth is an orderly exit, and the rest are kills
)

// It is not parallel, because emulators in one process share their state.
func TestKafkaLedger(t *testing.T) {
	if encoded := os.Getenv(ledgerEnvVar); encoded != "" {
		var w ledgerWorker
		check(t, json.Unmarshal([]byte(encoded), &w))
		check(t, w.runUntilSignal())
		return
	}
	db := newDatabase(t, servers.Postgres(t))
	q := newSQS(t, false)
	l := newLedger(t, servers.Kafka(t).URL)
	first := ledgerWorker{
		Broker: l.broker, Topic: l.topic, Group: "first-" + l.topic, Name: "balances",
		Database: db.url, SQS: q.Server, DeadLetters: q.DeadLetters,
	}
	first.createTable(t, db)

	// The records come in instalments, and a worker ends in the middle of each.
	workers := []*ledgerProcess{first.start(t), first.start(t)}
	for upset, instalment := range slices.Collect(slices.Chunk(l.records, ledgerRecords/ledgerUpsets)) {
		for _, w := range workers {
			eventually(t, "the worker has partitions", w.ready.Load)
		}
		eventually(t, "the group is stable", func() bool { return l.isStable(first.Group, len(workers)) })
		l.awaitCommitted(first.Group, upset*len(instalment))
		victim := workers[upset%2]
		before := victim.writes.Load()
		check(t, l.client.ProduceSync(t.Context(), instalment...).FirstErr())
		target := before + 1 + random.Int64N(5)
		eventually(t, "the worker is writing", func() bool { return victim.writes.Load() >= target })
		if upset%4 == 3 {
			victim.end(t, syscall.SIGTERM)
		} else {
			victim.end(t, syscall.SIGKILL)
		}
		workers[upset%2] = first.start(t)
	}
	l.awaitCommitted(first.Group, ledgerRecords)
	for _, w := range workers {
		eventually(t, "the worker has partitions", w.ready.Load)
		w.end(t, syscall.SIGTERM)
	}
	l.mustMatch(first.projection(t, db))
	// A kill between sending a letter and marking its record leaves a second copy.
	t.Logf("%d dead letters came for %d poison records", l.mustHaveLetters(q), len(l.poison))

	again := first
	again.Group = "again-" + l.topic
	if writes := l.readAll(again); writes != 0 {
		t.Errorf("a new group with the same name ran the handler %d times", writes)
	}
	l.mustMatch(again.projection(t, db))
	q.mustHold(t, 0, 0)

	rebuilt := first
	rebuilt.Group = "rebuilt-" + l.topic
	rebuilt.Name = "rebuilt"
	rebuilt.createTable(t, db)
	l.readAll(rebuilt)
	l.mustMatch(rebuilt.projection(t, db))
	if n := l.mustHaveLetters(q); n != len(l.poison) {
		t.Errorf("with no kills, %d dead letters came for %d poison records", n, len(l.poison))
	}
}
