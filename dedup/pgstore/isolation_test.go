//go:build unix

package pgstore_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
)

// A sweptStore is what the stores of both drivers have in common.
type sweptStore interface {
	dedup.Store
	Sweep(context.Context) (int64, error)
}

func TestRacesAtEveryIsolationLevel(t *testing.T) {
	server := servers.Postgres(t)
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		for name, test := range map[string]func(database, sweptStore){
			"a lost claim":       aLostClaimShowsTheWinner,
			"a lost replacement": aLostReplacementShowsTheWinner,
			"a touched record":   aTouchedRecordIsStillReplaced,
			"a sweep":            aSweepSparesARenewedRecord,
			"a busy rival":       aSweepOutlastsABusyRival,
			"an endless failure": anEndlessFailureIsReported,
		} {
			t.Run(isolation+", pgx, "+name, func(t *testing.T) {
				db := newDatabase(t, server, isolation)
				test(db, db.Store)
			})
			t.Run(isolation+", sql, "+name, func(t *testing.T) {
				db := newDatabase(t, server, isolation)
				test(db, pgstore.NewSQL(openSQL(t, db.pool.Config())))
			})
		}
		t.Run(isolation+", a relay", func(t *testing.T) {
			aRelayAbortsNoProducer(newRelayTest(newDatabase(t, server, isolation)))
		})
	}
}

const insertRivalsRecord = `INSERT INTO sqsonce_records VALUES ('a', 'COMPLETED', 'rival', NULL, NULL, false, 0, '', '', '', '')`

const insertExpiredRecords = `INSERT INTO sqsonce_records
	SELECT id, 'COMPLETED', 'rival', now() - interval '1 day', NULL, false, 0, '', '', '', '' FROM unnest(ARRAY['a', 'b']) id`

func completedBy(owner string) *dedup.Record {
	return &dedup.Record{ID: "a", Status: dedup.StatusCompleted, Owner: owner}
}

// overtaken runs the rival's SQL in a transaction, and commits that once call is waiting for it.
func (db database) overtaken(rivalSQL string, call func() error) error {
	ctx, cancel := context.WithTimeout(db.Context(), time.Minute)
	defer cancel()
	rival, err := db.pool.Begin(ctx)
	check(db, err)
	defer rival.Rollback(ctx) //nolint:errcheck // after a commit it does nothing
	_, err = rival.Exec(ctx, rivalSQL)
	check(db, err)

	result := make(chan error, 1)
	go func() { result <- call() }()
	for waiting := false; !waiting; time.Sleep(time.Millisecond) {
		if len(result) > 0 {
			db.Fatalf("the call returned %v without waiting for the rival", <-result)
		}
		row := rival.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid)))`)
		check(db, row.Scan(&waiting))
	}
	check(db, rival.Commit(ctx))
	return <-result
}

func (db database) lostToTheRival(err error) {
	db.Helper()
	mismatch, ok := errors.AsType[*dedup.MismatchError](err)
	if !ok {
		db.Fatalf("the error is %v, want a *MismatchError", err)
	}
	if found := mismatch.Found["a"]; found == nil || *found != *completedBy("rival") {
		db.Errorf("the refusal shows %+v, want the rival's record", found)
	}
	db.holds(*completedBy("rival"))
}

func aLostClaimShowsTheWinner(db database, store sweptStore) {
	db.lostToTheRival(db.overtaken(insertRivalsRecord, func() error {
		return store.Swap(db.Context(), dedup.Write{Record: *completedBy("us"), Now: time.Now()})
	}))
}

func aLostReplacementShowsTheWinner(db database, store sweptStore) {
	check(db, store.Swap(db.Context(), dedup.Write{Record: *completedBy("first")}))
	db.lostToTheRival(db.overtaken(`UPDATE sqsonce_records SET owner = 'rival'`, func() error {
		return store.Swap(db.Context(), dedup.Write{Record: *completedBy("us"), Prev: completedBy("first")})
	}))
}

// The rival changes nothing that the condition tests, so the write must go through.
func aTouchedRecordIsStillReplaced(db database, store sweptStore) {
	db.exec(insertRivalsRecord)
	check(db, db.overtaken(`UPDATE sqsonce_records SET error = 'touched'`, func() error {
		return store.Swap(db.Context(), dedup.Write{Record: *completedBy("us"), Prev: completedBy("rival")})
	}))
	db.holds(*completedBy("us"))
}

// A sweep waits for no row, so a trigger holds it up after it has taken its snapshot.
func aSweepSparesARenewedRecord(db database, store sweptStore) {
	db.exec(insertExpiredRecords + `;
		CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
		CREATE TRIGGER hold BEFORE DELETE ON sqsonce_records EXECUTE FUNCTION hold()`)
	var deleted int64
	check(db, db.overtaken(`SELECT pg_advisory_xact_lock(1); UPDATE sqsonce_records SET expires = NULL WHERE id = 'a'`, func() (err error) {
		deleted, err = store.Sweep(db.Context())
		return err
	}))
	if deleted != 1 {
		db.Errorf("it deleted %d records, want 1", deleted)
	}
	db.holds(*completedBy("rival"))
}

// The rival changes an expired record during every try, as a second sweep can.
func aSweepOutlastsABusyRival(db database, store sweptStore) {
	db.exec(insertExpiredRecords + `;
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END $$;
		CREATE TRIGGER dawdle BEFORE DELETE ON sqsonce_records EXECUTE FUNCTION dawdle()`)
	var swept atomic.Bool
	var rival sync.WaitGroup
	rival.Go(func() {
		for !swept.Load() {
			// The sweep may overtake this, too.
			_, _ = db.pool.Exec(db.Context(), `UPDATE sqsonce_records SET failures = failures + 1 WHERE id = 'a'`)
		}
	})
	_, err := store.Sweep(db.Context())
	swept.Store(true)
	rival.Wait()
	check(db, err)
	if left, err := store.Get(db.Context(), []string{"b"}); err != nil || len(left) != 0 {
		db.Errorf("it left %v, %v", left, err)
	}
}

// The producer has read a row that then changed. A serializable read of the outbox,
// before the producer writes there, would make the server abort the producer.
func aRelayAbortsNoProducer(r *relayTest) {
	r.exec(`INSERT INTO counters VALUES ('k', 0)`)
	producer := r.begin()
	_, err := producer.Exec(r.Context(), `SELECT * FROM counters`)
	check(r, err)
	r.exec(`UPDATE counters SET n = 1`)
	r.start()
	r.await("the relay has read the outbox", func() bool { return r.relay.Health.Status().Connected })

	check(r, r.relay.Outbox.Emit(r.Context(), producer, inGroup("g", "1")))
	check(r, producer.Commit(r.Context()))
	r.awaitLeft(0)
	r.mustHaveSent("g", "1")
}

func anEndlessFailureIsReported(db database, store sweptStore) {
	db.exec(`CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE serialization_failure; END $$;
		CREATE TRIGGER clash BEFORE INSERT ON sqsonce_records EXECUTE FUNCTION clash()`)
	ctx, cancel := context.WithTimeout(db.Context(), time.Minute)
	defer cancel()
	if err := store.Swap(ctx, dedup.Write{Record: *completedBy("us")}); !errors.Is(err, dedup.ErrContention) {
		db.Errorf("the error is %v, want ErrContention", err)
	}
}
