package sqsqueue_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

// newRigWith is newRig for a consumer with more settings than a key.
func newRigWith(t *testing.T, cfg dedup.Config, queue sqsqueue.Config) *rig {
	t.Helper()
	r := &rig{t: t}
	r.startWith(cfg, dedup.Leased(&r.store, r.handle), queue)
	return r
}

func ofType(id, detailType, detail string) events.SQSMessage {
	return message(id, strings.Replace(bridge("e"+id, detail), "Placed", detailType, 1))
}

func onTopic(id, topic, payload string) events.SQSMessage {
	return message(id, strings.Replace(sns("s"+id, payload), `:t"`, ":"+topic+`"`, 1))
}

func withAttribute(m events.SQSMessage, name, value string) events.SQSMessage {
	m.MessageAttributes = map[string]events.SQSMessageAttribute{name: attribute("String", value)}
	return m
}

// inEveryBatching plays two messages in one batch, in two on one worker, and on two workers.
func inEveryBatching(t *testing.T, cfg dedup.Config, first, second events.SQSMessage, want string, check func(*rig)) {
	t.Helper()
	cfg.Decode = dedup.Text
	queue := sqsqueue.Config{DeadLetterURL: dlqURL}
	r := newRigWith(t, cfg, queue)
	r.expect(t.Context(), "processed "+want, "", first, second)
	check(r)
	for _, restart := range []bool{false, true} {
		r = newRigWith(t, cfg, queue)
		r.expect(t.Context(), "processed", "", first)
		if restart {
			r.startWith(cfg, dedup.Leased(&r.store, r.handle), queue)
		}
		r.expect(t.Context(), want, "", second)
		check(r)
	}
}

func TestAnotherKindIsNeverADuplicate(t *testing.T) {
	const order = `{"order_id":"o-1"}`
	for name, c := range map[string]struct {
		kind           dedup.Key
		paid, refunded events.SQSMessage
	}{
		"EventBridge":        {paid: ofType("1", "Paid", order), refunded: ofType("2", "Refunded", order)},
		"SNS topics":         {paid: onTopic("1", "Paid", order), refunded: onTopic("2", "Refunded", order)},
		"EventBridge in SNS": {paid: onTopic("1", "all", ofType("1", "Paid", order).Body), refunded: onTopic("2", "all", ofType("2", "Refunded", order).Body)},
		"an attribute":       {dedup.Attribute("type"), withAttribute(message("1", order), "type", "Paid"), withAttribute(message("2", order), "type", "Refunded")},
		"the subject":        {dedup.Subject(), message("1", sns("a", order, `,"Subject":"Paid"`)), message("2", sns("b", order, `,"Subject":"Refunded"`))},
	} {
		for keyName, key := range map[string]dedup.Key{"field": dedup.Field("order_id"), "hash": dedup.BodyHash()} {
			t.Run(name+"/"+keyName, func(t *testing.T) {
				inEveryBatching(t, dedup.Config{Key: key, Kind: c.kind}, c.paid, c.refunded, "conflict", func(r *rig) {
					err := r.results[len(r.results)-1].Err
					if !errors.Is(err, dedup.ErrConflict) || !strings.Contains(err.Error(), `"Paid"`) || !strings.Contains(err.Error(), "And(dedup.Kind())") {
						t.Errorf("the error is %v", err)
					}
				})
				inEveryBatching(t, dedup.Config{Key: key.And(dedup.Kind()), Kind: c.kind}, c.paid, c.refunded, "processed", func(r *rig) {
					if kinds := r.ran[0].Kind + r.ran[1].Kind; kinds != "PaidRefunded" && kinds != "RefundedPaid" {
						t.Errorf("the handler saw the kinds %q", kinds)
					}
				})
				inEveryBatching(t, dedup.Config{Key: key, Kind: dedup.NoKind()}, c.paid, c.refunded, "duplicate", func(*rig) {})
				inEveryBatching(t, dedup.Config{Key: key, Kind: c.kind}, c.paid, message("bare", order), "duplicate", func(*rig) {})
			})
		}
	}
}

func TestAKindCountsWhenTheFingerprintDoesNot(t *testing.T) {
	cfg := dedup.Config{Key: dedup.Field("id"), Kind: dedup.Field("type"), Fingerprint: dedup.NoFingerprint()}
	inEveryBatching(t, cfg, message("1", `{"id":1,"type":"Paid"}`), message("2", `{"id":1,"type":"Refunded"}`), "conflict", func(*rig) {})

	long := strings.Repeat("x", 5000)
	inEveryBatching(t, cfg, message("1", `{"id":1,"type":"`+long+`1"}`), message("2", `{"id":1,"type":"`+long+`2"}`), "conflict", func(r *rig) {
		if kind := r.store.Records()["orders#1"].Kind; len(kind) > 100 {
			t.Errorf("the stored kind has %d bytes", len(kind))
		}
	})
}

func TestTheEnvelopeStillCountsWhereTheNamedKindIsAbsent(t *testing.T) {
	cfg := dedup.Config{Key: dedup.Field("id"), Kind: dedup.Attribute("type")}
	inEveryBatching(t, cfg, ofType("1", "Paid", `{"id":1}`), ofType("2", "Refunded", `{"id":1}`), "conflict", func(*rig) {})
}

func TestABareCopyDoesNotHideAnotherKind(t *testing.T) {
	r := newRig(t, dedup.Field("id"), sqsqueue.Config{})
	r.expect(t.Context(), "processed", "", ofType("1", "Paid", `{"id":1}`))
	r.expect(t.Context(), "duplicate conflict", "3", message("2", `{"id":1}`), ofType("3", "Refunded", `{"id":1}`))
}

func TestNamingAnotherPlaceForTheKindMakesNoConflicts(t *testing.T) {
	m := withAttribute(onTopic("1", "orders", `{"id":1}`), "type", "Paid")
	r := newRig(t, dedup.Field("id"), sqsqueue.Config{})
	r.expect(t.Context(), "processed", "", m)
	r.startWith(dedup.Config{Key: dedup.Field("id"), Kind: dedup.Attribute("type"), Decode: dedup.Text}, dedup.Leased(&r.store, r.handle), sqsqueue.Config{})
	r.expect(t.Context(), "duplicate", "", m)
}

func TestHandlersAndKeysSeeTheContext(t *testing.T) {
	event := `{"id":"e-1","source":"shop","detail-type":"Paid","time":"2026-01-02T04:04:05+01:00","detail":{"order":7}}`
	m := withAttribute(fifo("m", "g", sns("s-1", event, `,"Subject":"Hello","Timestamp":"2026-01-02T03:04:06.000Z"`)), "tenant", "acme")
	m.Attributes["SentTimestamp"] = "1767225600500"
	m.Attributes["MessageDeduplicationId"] = "d-1"

	key := dedup.Attribute("tenant").And(dedup.Field("order")).And(dedup.Kind()).And(dedup.EnvelopeType()).And(dedup.EnvelopeSource()).
		And(dedup.Topic()).And(dedup.Subject()).And(dedup.EnvelopeID()).And(dedup.EnvelopeTime()).And(dedup.SentTime()).And(dedup.DeduplicationID())
	r := newRig(t, key, sqsqueue.Config{})
	r.expect(t.Context(), "processed", "", m)
	if got, want := r.results[0].RecordID, "orders#acme#7#Paid#Paid#shop#t#Hello#e-1#2026-01-02T03:04:05Z#2026-01-01T00:00:00.5Z#d-1"; got != want {
		t.Errorf("the record is %s, want %s", got, want)
	}
	got := r.ran[0]
	want := dedup.Envelope{ID: "e-1", Type: "Paid", Source: "shop", Topic: "t", Subject: "Hello", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	if got.Envelope != want || got.SentAt.UnixMilli() != 1767225600500 || got.DeduplicationID != "d-1" {
		t.Errorf("the handler got %+v", got)
	}
}

func TestAnOddTimeOrSubjectDoesNotKeepAnEnvelopeShut(t *testing.T) {
	for _, body := range []string{
		sns("s", "{}", `,"Subject":7,"Timestamp":{}`),
		`{"id":"e","source":"shop","detail-type":"Paid","time":1767225600,"detail":{}}`,
	} {
		r := newRig(t, dedup.EnvelopeID(), sqsqueue.Config{})
		r.expect(t.Context(), "processed", "", message("m", body))
		if got := r.ran[0]; got.Body != "{}" || !got.Envelope.Time.IsZero() {
			t.Errorf("%s became %+v", body, got)
		}
	}
}

func TestTheDeduplicationIDSurvivesARedrive(t *testing.T) {
	r := newRig(t, dedup.DeduplicationID(), sqsqueue.Config{DeadLetterURL: dlqURL + ".fifo"})
	m := fifo("1", "g", "poison")
	m.Attributes["MessageDeduplicationId"] = "d-1"
	r.expect(t.Context(), "permanent", "", m)
	again := redriven("2", r.sqs.sent[0])
	again.Attributes["MessageDeduplicationId"] = "the redrive's own"
	r.expect(t.Context(), "permanent", "", again)
	if got := r.results[0].RecordID; got != "orders#d-1" {
		t.Errorf("the redriven message has the record %s", got)
	}
}

func TestS3EventsWithNoSequencerOfTheirOwn(t *testing.T) {
	notice := func(id, name, day, sequencer string) events.SQSMessage {
		return message(id, s3(`{"eventSource":"aws:s3","eventName":"`+name+`","eventTime":"2026-03-`+day+
			`T00:00:00.000Z","s3":{"bucket":{"name":"b"},"object":{"key":"k","sequencer":"`+sequencer+`"}}}`))
	}
	for name, sequencer := range map[string]string{"ObjectTagging:Put": "", "ObjectAcl:Put": "", "ObjectRestore:Completed": "0A", "LifecycleTransition": "0A"} {
		for _, key := range []dedup.Key{dedup.EnvelopeID(), dedup.BodyHash()} {
			r := newRig(t, key, sqsqueue.Config{})
			r.expect(t.Context(), "processed", "", notice("1", name, "01", sequencer))
			r.expect(t.Context(), "processed duplicate", "", notice("2", name, "02", sequencer), notice("3", name, "01", sequencer))
		}
	}
	r := newRig(t, dedup.EnvelopeID(), sqsqueue.Config{})
	r.expect(t.Context(), "processed duplicate", "", notice("1", "ObjectRemoved:Delete", "01", "0B"), notice("2", "ObjectRemoved:Delete", "02", "0B"))
}
