//go:build unix

package pgstore_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
)

func (db database) holds(records ...dedup.Record) {
	db.Helper()
	var ids []string
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	got, err := db.Get(db.Context(), ids)
	for _, want := range records {
		if err != nil || got[want.ID] != want {
			db.Errorf("read %+v, %v; want %+v", got[want.ID], err, want)
		}
	}
}

func keepsOptionalFields(db database) {
	// Later releases must read and write this form.
	const fixture = `{"kind":"envelope:Paid","owner":"A","steps":"step:a#1\nstep:b#1"}`
	full := dedup.Record{ID: "a", Status: dedup.StatusCompleted, Owner: "A", Kind: "envelope:Paid", Steps: "step:a#1\nstep:b#1"}
	bare := dedup.Record{ID: "b", Status: dedup.StatusCompleted, Owner: "A"}
	swap := func(prev *dedup.Record, next dedup.Record) {
		if err := db.Swap(db.Context(), dedup.Write{Record: next, Prev: prev}); err != nil {
			db.Fatal(err)
		}
	}
	swap(nil, full)
	swap(nil, bare)
	db.holds(full, bare)
	var stored string
	err := db.pool.QueryRow(db.Context(), `SELECT extra FROM sqsonce_records WHERE id = 'a'`).Scan(&stored)
	if err != nil || stored != fixture {
		db.Errorf("stored %s, %v; want %s", stored, err, fixture)
	}

	bare.ID = full.ID
	swap(&full, bare)
	db.holds(bare)

	// The first release replaces the record, and leaves the column as it was.
	swap(&bare, full)
	db.exec(`UPDATE sqsonce_records SET owner = 'B' WHERE id = 'a'`)
	bare.Owner = "B"
	db.holds(bare)
}

func (db database) load(fixture string) {
	db.Helper()
	sql, err := os.ReadFile(fixture)
	if err != nil {
		db.Fatal(err)
	}
	db.exec(string(sql))
}

func readsStoredOptionalFields(db database) {
	db.load("testdata/format1-extra.sql")
	db.holds(dedup.Record{
		ID: "shop#Paid#o-1", Status: dedup.StatusReleased, Owner: "A", Failures: 1, Error: "boom", Fingerprint: "bytes:x",
		FailuresByPayload: "0a1b2c3d=3 4e5f6a7b=1", Kind: "envelope:Paid", Steps: "step:a#1\nstep:b#1", Unfinished: 2,
	})
}

func worksUnmigrated(db database) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	outcomes := func(id string) (got []string) {
		c := db.consumer(nil, func(ctx context.Context, tx pgstore.Tx, m message) error { return add(ctx, tx, m.Body.ID, 1) })
		for _, kind := range []string{"Paid", "Refunded"} {
			b := deduptest.Batch(fmt.Sprintf(`{"id":%q}`, id))
			b.Deliveries[0].Kind = kind
			got = append(got, deduptest.Outcomes(c.Process(db.Context(), b))...)
		}
		return got
	}
	expect := func(id, want string) {
		db.Helper()
		if got := strings.Join(outcomes(id), ", "); got != want {
			db.Errorf("%s: got %s, want %s", id, got, want)
		}
	}

	db.exec("DROP TABLE sqsonce_records")
	expect("no table", "unavailable, unavailable")
	db.load("testdata/format1.sql")
	expect("old table", "processed, duplicate")
	deduptest.TestTxStore(db.T, db.Store, add, db.value)

	db.exec(pgstore.Schema() + pgstore.Schema())
	expect("not restarted", "processed, duplicate")
	db.Store = pgstore.New(db.pool)
	expect("restarted", "processed, rejected: conflict")
	expect("old table", "duplicate, duplicate")
	if n := strings.Count(logged.String(), "pgstore.Schema()"); n != 1 {
		db.Errorf("warned %d times, want once: %s", n, &logged)
	}
}
