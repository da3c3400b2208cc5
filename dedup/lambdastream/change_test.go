package lambdastream_test

import (
	"context"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/lambdastream"
)

func TestAnItemThatDoesNotFitNamesItsAttributeAndNotItsValue(t *testing.T) {
	type parcel struct {
		PK    string    `json:"pk"`
		Count int8      `json:"count"`
		Sent  time.Time `json:"sent"`
	}
	keys := attributes{"pk": "a"}
	for want, event := range map[string][]byte{
		`attribute "count" of the item's new image does not fit lambdastream_test.parcel`: deduptest.DynamoDBEvent("t",
			deduptest.ItemChange{Keys: keys, New: attributes{"pk": "a", "count": 4111}}),
		`attribute "sent" of the item's old image does not fit lambdastream_test.parcel`: deduptest.DynamoDBEvent("t",
			deduptest.ItemChange{Keys: keys, Old: attributes{"pk": "a", "sent": "secret"}}),
		"the body is not a change to a DynamoDB item": deduptest.KinesisEvent(entries("a/secret")...),
	} {
		r := newRig(t)
		handle := func(context.Context, dedup.Message[lambdastream.Change[parcel]]) error { return nil }
		r.settle(r.serve(dedup.New(r.cfg, dedup.Leased(&r.store, handle))), event)
		if letters := r.letters.Letters(); len(letters) != 1 || letters[0].Reason != dedup.ReasonUnreadable || letters[0].Error != want {
			t.Errorf("the letters are %+v; want the error %s", letters, want)
		}
	}
}
