package sqsqueue_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

// sns has no signature, like an envelope from a FIFO topic.
func sns(id, payload string, members ...string) string {
	return `{"Type":"Notification","MessageId":"` + id + `","TopicArn":"arn:aws:sns:us-east-1:000000000000:t","Message":` + toJSON(payload) + strings.Join(members, "") + `}`
}

func bridge(id, detail string) string {
	return `{"version":"0","id":"` + id + `","detail-type":"Placed","source":"shop","resources":[],"detail":` + detail + `}`
}

func s3Record(key, sequencer string) string {
	return `{"eventSource":"aws:s3","eventName":"ObjectCreated:Put","s3":{"bucket":{"name":"b"},"object":{"key":"` + key +
		`","size":7,"eTag":"e","versionId":"v","sequencer":"` + sequencer + `"}}}`
}

func s3(records ...string) string { return `{"Records":[` + strings.Join(records, ",") + `]}` }

const s3Test = `{"Service":"Amazon S3","Event":"s3:TestEvent","Time":"2026-01-01T00:00:00.000Z","Bucket":"b"}`

func TestEnvelopesAreOpened(t *testing.T) {
	const payload = `{"n": 9007199254740993, "s": "é\n"}`
	for name, c := range map[string]struct{ body, payload, record string }{
		"SNS":                {sns("s", payload, `,"Subject":null,"SignatureVersion":"1","Signature":"c2ln"`), payload, "s"},
		"SNS FIFO":           {sns("s", payload, `,"SequenceNumber":"10"`), payload, "s"},
		"SNS text":           {sns("s", "plain text"), "plain text", "s"},
		"byte-order mark":    {"\ufeff" + sns("s", payload), payload, "s"},
		"EventBridge":        {bridge("e", payload), payload, "e"},
		"detail is text":     {bridge("e", `"words"`), `"words"`, "e"},
		"detail is an array": {bridge("e", `[1]`), `[1]`, "e"},
		"EventBridge in SNS": {sns("s", bridge("e", payload)), payload, "e"},
		"SNS in EventBridge": {bridge("e", sns("s", payload)), payload, "s"},
		"four deep":          {sns("1", sns("2", sns("3", sns("4", payload)))), payload, "4"},
		"S3 in SNS, its key decoded once": {
			sns("s", s3(s3Record("caf%C3%A9+1%2B%2541.txt", "0A"))),
			`{"event":"ObjectCreated:Put","bucket":"b","key":"café 1+%41.txt","sequencer":"0A","version_id":"v","etag":"e","size":7}`,
			"b#café 1+%2541.txt#0A#ObjectCreated:Put",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, dedup.EnvelopeID(), sqsqueue.Config{})
			r.expect(t.Context(), "processed", "", message("m", c.body))
			if got := r.ran[0].Body; got != c.payload || r.results[0].RecordID != "orders#"+c.record {
				t.Errorf("the handler got %s, under %s", got, r.results[0].RecordID)
			}
		})
	}
}

func TestLookalikesAreNotOpened(t *testing.T) {
	for _, body := range []string{
		`{"Message":"hello"}`,
		`{"Type":"Notification","MessageId":"1","Message":"hello"}`,
		`{"Type":"Notification","MessageId":"1","TopicArn":"news","Message":"hello"}`,
		`{"Type":"Notification","MessageId":"1","TopicArn":"arn:x","Message":{"a":1}}`,
		`{"type":"Notification","messageId":"1","TopicArn":"arn:x","message":"hello"}`,
		`{"id":"1","source":"web","content-type":"x","detail":{"a":1}}`,
		`{"id":1,"source":"web","detail-type":"x","detail":{"a":1}}`,
		`{"id":"1","source":"web","detail-type":"x"}`,
		`{"audit":` + bridge("e", "{}") + `}`,
		`{"Event":"s3:TestEvent"}`,
		`{"Records":[],"from":"aws:s3"}`,
		s3(s3Record("a", "01"), `{"eventSource":"mine"}`),
		`{"content-type":"a","content-type":"b"}`,
		`not JSON, "TopicArn"`,
	} {
		r := newRig(t, dedup.MessageID(), sqsqueue.Config{})
		if r.expect(t.Context(), "processed", "", message("m", body)); r.ran[0].Body != body {
			t.Errorf("%s became %s", body, r.ran[0].Body)
		}
	}
}

func TestKeepEnvelopes(t *testing.T) {
	for _, body := range []string{sns("s", "x"), bridge("e", "{}"), s3Test} {
		r := newRig(t, dedup.MessageID(), sqsqueue.Config{KeepEnvelopes: true})
		if r.expect(t.Context(), "processed", "", message("m", body)); r.ran[0].Body != body {
			t.Errorf("%s became %s", body, r.ran[0].Body)
		}
	}
}

func TestBrokenEnvelopesAreRejected(t *testing.T) {
	for body, cause := range map[string]string{
		sns("1", sns("2", sns("3", sns("4", sns("5", "x"))))): "more than 4",
		strings.Replace(sns("s", "@"), "@", `\ud800`, 1):      "Unicode",
		sns("s", "one", `,"Message":"another"`):               "repeated",
		bridge("e", `{"a":1,"a":2}`):                          "repeated",
		s3(s3Record("100%", "01")):                            "URL-encoded",
		s3(s3Record("%FF", "01")):                             "URL-encoded",
	} {
		r := newRig(t, dedup.MessageID(), sqsqueue.Config{})
		if r.expect(t.Context(), "unreadable", "m", message("m", body)); !strings.Contains(r.results[0].Err.Error(), cause) {
			t.Errorf("%s: %v", body, r.results[0].Err)
		}
	}
}

func TestAPayloadIsTheSameInAnyEnvelope(t *testing.T) {
	r := newRig(t, dedup.Field("id"), sqsqueue.Config{})
	const payload = `{"id":1,"amount":10}`
	r.expect(t.Context(), "processed duplicate duplicate conflict", "4",
		message("1", payload), message("2", sns("s", payload)), message("3", bridge("e", payload)), message("4", sns("s", `{"id":1,"amount":99}`)))
}

func TestS3Notices(t *testing.T) {
	r := newRig(t, dedup.EnvelopeID(), sqsqueue.Config{})
	r.expect(t.Context(), "ignored ignored", "", message("1", s3Test), message("2", sns("s", s3Test)))
	if len(r.store.Records()) != 0 || !strings.Contains(r.metrics.String(), `"Ignored":2`) {
		t.Errorf("records %v, metrics %s", r.store.Records(), &r.metrics)
	}
	r.expect(t.Context(), "processed", "", message("3", s3(s3Record("a", "01"))))
	r.expect(t.Context(), "duplicate processed", "", message("4", s3(s3Record("a", "01"))), message("5", s3(s3Record("a", "02"))))

	// One failed record keeps its whole message, and no other.
	several := message("6", s3(s3Record("b", "01"), s3Record("fail", "01"), s3Record("fail", "02")))
	r.expect(t.Context(), "processed failed failed processed", "6", several, message("7", s3(s3Record("c", "01"))))
	r.expect(t.Context(), "duplicate failed failed", "6", several)
	r.expect(t.Context(), "no-key", "8", message("8", s3(s3Record("d", ""))))
}

func TestAttributesAreTheSameRawOrWrapped(t *testing.T) {
	raw := message("1", "x")
	raw.MessageAttributes = map[string]events.SQSMessageAttribute{
		"s": attribute("String", "42.0"), "n": attribute("Number.int", "42.0"), "b": attribute("Binary.gzip", "\x00\xff"),
	}
	wrapped := message("2", sns("s", "x",
		`,"MessageAttributes":{"s":{"Type":"String","Value":"42.0"},"n":{"Type":"Number","Value":"4.2e1"},"b":{"Type":"Binary","Value":"AP8="}}`))
	for _, m := range []events.SQSMessage{raw, wrapped} {
		r := newRig(t, dedup.Attribute("n"), sqsqueue.Config{})
		r.expect(t.Context(), "processed", "", m)
		if got := r.ran[0].Attributes; !maps.Equal(got, map[string]string{"s": "42.0", "n": "42", "b": "\x00\xff"}) || r.results[0].RecordID != "orders#42" {
			t.Errorf("message %s has %q, under %s", m.MessageId, got, r.results[0].RecordID)
		}
	}
}
