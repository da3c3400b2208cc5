//go:build unix

package redisstore_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/redisstore"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
)

func TestOptionalFieldsAreKept(t *testing.T) {
	// Later releases must read and write this form.
	const fixture = `{"status":"COMPLETED","owner":"A","kind":"envelope:Paid","steps":"step:a#1\nstep:b#1"}`
	client := connect(t, servers.Redis(t))
	want := dedup.Record{ID: "shop#" + rand.Text(), Status: dedup.StatusCompleted, Owner: "A", Kind: "envelope:Paid", Steps: "step:a#1\nstep:b#1"}
	cfg := redisstore.CacheConfig{Client: client, Name: rand.Text(), Timeout: time.Minute}
	for name, stores := range map[string]struct{ writer, reader dedup.Store }{
		"store": {redisstore.New(client), redisstore.New(client)},
		// The reader has an empty store behind it, so only Redis can answer.
		"cache": {redisstore.Cache(new(deduptest.Store), cfg), redisstore.Cache(new(deduptest.Store), cfg)},
	} {
		if err := stores.writer.Swap(t.Context(), dedup.Write{Record: want}); err != nil {
			t.Fatal(err)
		}
		got, err := stores.reader.Get(t.Context(), []string{want.ID})
		if err != nil || got[want.ID] != want {
			t.Errorf("the %s gave %+v, %v; want %+v", name, got, err, want)
		}
	}
	if got := client.Get(t.Context(), "sqsonce:"+want.ID).Val(); got != fixture {
		t.Errorf("stored %s, want %s", got, fixture)
	}
}

func TestEveryFieldOfFormat1IsRead(t *testing.T) {
	// Later releases must read this form.
	const fixture = `{"status":"INPROGRESS","owner":"A","expiration":4102444800,"in_progress_expiration":1798218754015,` +
		`"doubt":true,"failures":1,"error":"boom","fingerprint":"bytes:x","data":"7","outbox":"[]",` +
		`"failures_by_payload":"0a1b2c3d=3 4e5f6a7b=1","kind":"envelope:Paid","steps":"step:a#1\nstep:b#1","unfinished":2}`
	want := dedup.Record{
		ID: "shop#" + rand.Text(), Status: dedup.StatusInProgress, Owner: "A",
		Expires: time.Unix(4102444800, 0), LeaseEnd: time.UnixMilli(1798218754015),
		Doubt: true, Failures: 1, Error: "boom", Fingerprint: "bytes:x", Data: "7", Outbox: "[]",
		FailuresByPayload: "0a1b2c3d=3 4e5f6a7b=1", Kind: "envelope:Paid", Steps: "step:a#1\nstep:b#1", Unfinished: 2,
	}
	client := connect(t, servers.Redis(t))
	if err := client.Set(t.Context(), "sqsonce:"+want.ID, fixture, time.Minute).Err(); err != nil {
		t.Fatal(err)
	}
	got, err := redisstore.New(client).Get(t.Context(), []string{want.ID})
	if err != nil || got[want.ID] != want {
		t.Errorf("read %+v, %v; want %+v", got[want.ID], err, want)
	}
}
