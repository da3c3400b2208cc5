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
