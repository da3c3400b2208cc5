//go:build releases

package releases

import (
	"fmt"
	"testing"

	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func TestTransactionalFunctionsHaveOneEffectForEachKey(t *testing.T) {
	for _, c := range []struct {
		function              string
		fifo                  bool
		body                  string
		item, attribute, want string
	}{
		{"ledger", true, `{"entry_id":%q,"account":"a","amount_cents":%d}`, "account#a", "balance_cents", "107"},
		{"inventory", false, `{"order_id":%q,"sku":"a","quantity":%d}`, "stock#a", "available", "93"},
	} {
		t.Run(c.function, func(t *testing.T) {
			t.Parallel()
			s := newStack(t, c.function, c.fifo)
			awstest.PutNumber(t, s.aws, s.dataTable, c.item, c.attribute, "100")
			with := func(key string, n int) message { return message{body: fmt.Sprintf(c.body, key, n)} }

			s.expect(first, with("before", 3), processed)
			// The upgrade.
			s.expect(current, with("before", 3), duplicate)
			s.expect(current, with("before", 30), conflict)
			s.expect(current, with("after", 4), processed)
			// The rollback.
			s.expect(first, with("before", 3), duplicate)
			s.expect(first, with("after", 4), duplicate)
			s.expect(first, with("after", 40), conflict)

			if got := awstest.Number(t, s.aws, s.dataTable, c.item, c.attribute); got != c.want {
				t.Errorf("%s is %s, want %s", c.attribute, got, c.want)
			}
			s.receive(s.deadLetters, 2)
		})
	}
}

func sns(id, topic, payload string) string {
	return fmt.Sprintf(`{"Type":"Notification","MessageId":%q,"TopicArn":"arn:aws:sns:us-east-1:000000000000:%s",`+
		`"Subject":"news","Timestamp":"2026-01-02T03:04:05.678Z","Message":%q}`, id, topic, payload)
}

func eventBridge(id, kind, payload string) string {
	return fmt.Sprintf(`{"id":%q,"source":"shop","detail-type":%q,"time":"2026-01-02T03:04:05Z","detail":%s}`, id, kind, payload)
}

func s3(event string, size int) string {
	return fmt.Sprintf(`{"Records":[{"eventSource":"aws:s3","eventName":%q,"eventTime":"2026-01-02T03:04:05.678Z",`+
		`"s3":{"bucket":{"name":"b"},"object":{"key":"a+b%%23c","size":%d,"eTag":"e","versionId":"v","sequencer":"0A"}}}]}`, event, size)
}

const (
	order        = `{"id":42,"amount":10,"note":"é"}`
	respeltOrder = `{ "note":"\u00e9", "amount":1e1, "id":42.0 }`
	otherOrder   = `{"id":42,"amount":11,"note":"é"}`
)

// Each release makes one attempt at the original, so that their idempotency keys can be compared.
func TestKeysAndFingerprintsAgree(t *testing.T) {
	type settings = []string
	body := func(text string) message { return message{body: text} }
	for _, c := range []struct {
		name, function        string
		settings              settings
		original, same, other message
		otherIs               outcome
	}{
		{"payments", "payments", nil, body(`{"order_id":"o#1","amount_cents":5}`), body(`{"amount_cents":5,"order_id":"o#1"}`), body(`{"order_id":"o#1","amount_cents":6}`), conflict},
		{"Field", "probe", nil, body(order), body(respeltOrder), body(otherOrder), conflict},
		{"two fields", "probe", settings{"KEY=fields"}, body(`{"tenant":{"name":"a#b %"},"id":1}`), body(`{"id":"1","tenant":{"name":"a#b %"}}`), body(`{"tenant":{"name":"a#b %"},"id":1,"x":1}`), conflict},
		{"Optional absent", "probe", settings{"KEY=optional"}, body(order), body(respeltOrder), body(otherOrder), conflict},
		{"Optional present", "probe", settings{"KEY=optional"}, body(`{"id":1,"part":2}`), body(`{"part":2,"id":1}`), body(`{"id":1,"part":2,"x":1}`), conflict},
		{"BodyHash", "probe", settings{"KEY=hash"}, body(order), body(respeltOrder), body(otherOrder), processed},
		{"BodyHash with Decode", "probe", settings{"KEY=hash", "MODE=bytes"}, body(order), body(order), body(respeltOrder), processed},
		{"Attribute", "probe", settings{"KEY=attribute"}, message{body: order, request: "r"}, message{body: respeltOrder, request: "r"}, message{body: otherOrder, request: "r"}, conflict},
		{"MessageID", "probe", settings{"KEY=message"}, message{body: order, id: "m"}, message{body: order, id: "m", receives: 2}, message{body: otherOrder, id: "m"}, conflict},
		{"FingerprintFields", "probe", settings{"FINGERPRINT=amount"}, body(order), body(`{"id":42,"amount":10}`), body(otherOrder), conflict},
		{"NoFingerprint", "probe", settings{"FINGERPRINT=none"}, body(order), body(respeltOrder), body(otherOrder), duplicate},
		{"SNS", "probe", settings{"KEY=envelope"}, body(sns("n", "t", order)), body(sns("n", "t", respeltOrder)), body(sns("n", "t", otherOrder)), conflict},
		{"EventBridge", "probe", settings{"KEY=envelope"}, body(eventBridge("e", "Paid", order)), body(sns("n", "t", eventBridge("e", "Paid", order))), body(eventBridge("e", "Paid", otherOrder)), conflict},
		{"a bare copy", "probe", nil, body(eventBridge("e", "Paid", order)), body(order), body(otherOrder), conflict},
		{"S3 creation", "probe", settings{"KEY=envelope"}, body(s3("ObjectCreated:Put", 1)), body(sns("n", "t", s3("ObjectCreated:Put", 1))), body(s3("ObjectCreated:Put", 2)), conflict},
		{"S3 removal", "probe", settings{"KEY=hash"}, body(s3("ObjectRemoved:Delete", 0)), body(s3("ObjectRemoved:Delete", 0)), body(s3("ObjectCreated:Put", 0)), processed},
	} {
		t.Run(c.name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, writer, reader release) {
				s := newStack(t, c.function, false, c.settings...)
				s.provider.willAnswer(refuse)
				s.expect(reader, c.original, failed)
				s.expect(writer, c.original, processed)
				s.expect(reader, c.same, duplicate)
				if keys := s.provider.calls(2); keys[0] != keys[1] || keys[0] == "" {
					t.Errorf("the idempotency keys are %q, want one key twice", keys)
				}
				s.expect(reader, c.other, c.otherIs)
			})
		})
	}
}

func TestKindsAreComparedOnlyIfBothSidesKnowThem(t *testing.T) {
	paid := message{body: eventBridge("1", "Paid", order)}
	refunded := message{body: eventBridge("2", "Refunded", order)}
	corrected := message{body: eventBridge("3", "Paid", otherOrder)}

	t.Run("a record without a kind", func(t *testing.T) {
		s := newStack(t, "probe", false)
		s.expect(first, paid, processed)
		s.expect(current, refunded, duplicate)
		s.expect(current, corrected, conflict)
	})
	t.Run("a record with a kind", func(t *testing.T) {
		s := newStack(t, "probe", false)
		s.expect(current, paid, processed)
		s.expect(first, refunded, duplicate)
		s.expect(first, corrected, conflict)
		s.expect(current, refunded, conflict) // the first release left the kind in place
	})
}
