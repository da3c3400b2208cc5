//go:build ministack

package dynamostore_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
)

// The embedded emulator has no BatchExecuteStatement, so these need MiniStack or dynoxide.
func TestBatchedStoreConformsOnEveryLayout(t *testing.T) {
	for _, text := range []string{
		"key=id",
		"key=PK,sort=SK,key-value=idempotency#shop,status=state,expiry=ttl,in-progress-expiry=until,data=result",
		"key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl",
		"key=PK,sort=SK,sort-value=RECORD",
		"key=PK,prefix=a#",
	} {
		t.Run(text, func(t *testing.T) {
			layout, err := dynamostore.ParseLayout(text)
			if err != nil {
				t.Fatal(err)
			}
			log := captureLog(t)
			f := setUp(t)
			table := sortedTable(t, f.cfg, layout.KeyAttr, layout.SortKeyAttr)
			store := dynamostore.New(f.cfg, table).WithBatchedWrites().WithLayout(layout)
			conform(t, f.cfg, store)

			puts := len(f.wire.requests("PutItem"))
			replaceOwnRecord(t, store)
			if extra := len(f.wire.requests("PutItem")) - puts; extra > 0 || log.Len() > 0 {
				t.Errorf("%d writes were not batched; the log says %q", extra, log)
			}
			sent := strings.Join(f.wire.requests("BatchExecuteStatement"), "")
			if !strings.Contains(sent, "INSERT INTO") || !strings.Contains(sent, "UPDATE") {
				t.Error("the store did not send both kinds of statement")
			}
		})
	}
}

// replaceOwnRecord covers the UPDATE, which serves only writes that keep their owner.
func replaceOwnRecord(t *testing.T, store *dynamostore.Store) {
	t.Helper()
	bare := dedup.Record{ID: `own'"?`, Status: dedup.StatusCommitted, Owner: "me"}
	full := dedup.Record{
		ID: bare.ID, Status: dedup.StatusInProgress, Owner: "me", Expires: now().Add(time.Hour), LeaseEnd: now(),
		Doubt: true, Failures: 1, Error: `it's "?"`, Fingerprint: "f", Data: "d", Outbox: "o", Kind: "k", Steps: "s", FailuresByPayload: "p", Unfinished: 2,
	}
	var prev *dedup.Record
	for _, r := range []dedup.Record{full, bare, full} {
		if err := store.Swap(t.Context(), dedup.Write{Record: r, Prev: prev, Now: now()}); err != nil {
			t.Fatal(err)
		}
		got, err := store.Get(t.Context(), []string{r.ID})
		if err != nil || fmt.Sprint(got[r.ID]) != fmt.Sprint(r) {
			t.Fatalf("stored %+v, %v; want %+v", got, err, r)
		}
		prev = &r
	}
	for _, stale := range []dedup.Record{
		{Owner: "other", Status: full.Status, LeaseEnd: full.LeaseEnd},
		{Owner: "me", Status: dedup.StatusReleased, LeaseEnd: full.LeaseEnd},
		{Owner: "me", Status: full.Status, LeaseEnd: full.LeaseEnd.Add(time.Millisecond)},
		{Owner: "me", Status: full.Status},
	} {
		next := dedup.Record{ID: full.ID, Status: dedup.StatusCompleted, Owner: stale.Owner}
		err := store.Swap(t.Context(), dedup.Write{Record: next, Prev: &stale, Now: now()})
		if got := found(t, err)[full.ID]; got == nil || fmt.Sprint(*got) != fmt.Sprint(full) {
			t.Errorf("after %+v: found %+v", stale, got)
		}
	}
}

func TestBatchedWritesSurviveALostReplyAndItsRepeat(t *testing.T) {
	for _, replies := range [][]fault{{lostReply}, {nil, lostReply}} {
		f := setUp(t)
		f.wire.inject("BatchExecuteStatement", replies...)
		runs := 0
		c := leasedConsumer(t, f.WithBatchedWrites(), func() { runs++ })
		expect(t, c, batch(order{ID: "a"}), string(dedup.Processed))
		if sent := len(f.wire.requests("BatchExecuteStatement")); runs != 1 || sent != 3 {
			t.Errorf("%d runs and %d requests, want 1 and 3", runs, sent)
		}
	}
}
