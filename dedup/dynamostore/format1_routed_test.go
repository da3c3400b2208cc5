package dynamostore_test

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
)

// The tests in this file read a table that a router wrote, under a prefixed layout.
// The fixture must never change, nor what they expect.

func setUpRouted(t *testing.T) *fixture {
	layout, err := dynamostore.ParseLayout("key=PK,sort=SK,prefix=DEDUP#,sort-value=RECORD,expiry=ttl")
	if err != nil {
		t.Fatal(err)
	}
	f := setUp(t)
	f.table = sortedTable(t, f.cfg, "PK", "SK")
	f.Store = dynamostore.New(f.cfg, f.table).WithLayout(layout)
	f.seedFrom("testdata/format1-routed.json")
	return f
}

// router returns a consumer whose handlers always fail, so that a repeat shows.
func (f *fixture) router(outbox dedup.Sender) *dedup.Consumer {
	mode := dedup.Transactional(f.Store, func(context.Context, *dynamostore.Tx, dedup.Message[order]) error {
		return errors.New("ran again")
	})
	c, err := dedup.NewRouter(
		dedup.Config{Name: "shop", Outbox: outbox, Now: now, Logger: slog.New(slog.DiscardHandler)},
		dedup.On("Paid", dedup.Field("id"), mode), dedup.OnOthers(dedup.Field("id"), mode),
	)
	if err != nil {
		f.t.Fatal(err)
	}
	return c
}

func redelivery(kind, body string) dedup.Batch {
	b := deduptest.WithKinds(deduptest.Batch(body), kind)
	b.Deliveries[0].Receives = 2
	return b
}

func TestARoutersIDsOfFormat1AreHonoured(t *testing.T) {
	router := setUpRouted(t).router(nil)
	expect(t, router, redelivery("Paid", `{"id":"done"}`), "duplicate")
	expect(t, router, redelivery("Lost", `{"id":"other"}`), "duplicate")
	expect(t, router, redelivery("", `{"id":"plain"}`), "duplicate")
	expect(t, router, redelivery("Lost", `{"id":"done"}`), "failed")
}

func TestCountsOfFormat1AreHonoured(t *testing.T) {
	f := setUpRouted(t)
	for _, want := range []dedup.Record{
		{
			ID: "shop#Paid#failing", Status: dedup.StatusReleased, Owner: "XMQ53AY3SQIS7DTSWNRLBI6KYI", Expires: time.Unix(4002592001, 0),
			Fingerprint: "json-a5614527:5x_5do3aaErCuV6VK8HwrRm6ucZjK5HQYieafDTpyrc", Kind: "envelope:Paid",
			Failures: 1, Error: "not committed: boom", FailuresByPayload: "2a0240ab=3 cec64bb3=1",
		},
		{
			ID: "shop#Paid#killer", Status: dedup.StatusReleased, Owner: "6FXQHCT4WIW45BI4VRFITEI77T", Expires: time.Unix(4002592001, 0),
			Fingerprint: "json-a5614527:RBNvo1WzZ4oRRq0W9-hknpT7T8If536DEMBg9hyq_4o", Kind: "envelope:Paid", Unfinished: 5,
		},
	} {
		got, err := f.Get(t.Context(), []string{want.ID})
		if err != nil || got[want.ID] != want {
			t.Errorf("read %+v, %v; want %+v", got[want.ID], err, want)
		}
	}

	router := f.router(nil)
	expect(t, router, redelivery("Paid", `{"id":"killer"}`), "crashed")
	// This payload failed three times, before another failed once.
	r := router.Process(t.Context(), redelivery("Paid", `{"id":"failing","quantity":1}`))[0]
	if r.Failures != 4 {
		t.Errorf("got %+v, want a fourth failure", r)
	}
}

func TestAFencedMarkOfFormat1IsHonoured(t *testing.T) {
	f := setUpRouted(t)
	replay := redelivery("Paid", `{"id":"settled"}`)
	replay.Stream = true
	replay.Deliveries[0].Group = "g"
	replay.Deliveries[0].ArrivalID = "t-2/9/1500"
	expect(t, f.router(nil), replay, "permanent")
	for _, write := range []string{"PutItem", "TransactWriteItems"} {
		if sent := f.wire.requests(write); len(sent) > 0 {
			t.Errorf("the replay wrote %s", sent)
		}
	}
}

func TestATracedOutboxOfFormat1IsSent(t *testing.T) {
	var outbox deduptest.Outbox
	expect(t, setUpRouted(t).router(&outbox), redelivery("Paid", `{"id":"traced"}`), "duplicate")
	want := []dedup.Outgoing{{
		Queue: "https://sqs.test/0/next", Body: "ship", ID: "5bb068429dc3dd5de1b0e5cc10a7ddd0",
		TraceHeader: "Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=1",
	}}
	if got := outbox.Sent(); !reflect.DeepEqual(got, want) {
		t.Errorf("sent %+v, want %+v", got, want)
	}
}
