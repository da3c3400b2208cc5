package deadletter

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFormat(t *testing.T) {
	note := Note{Reason: "permanent", Error: `no "card"`, MessageID: "m-1", RecordID: "pay#o-1", Source: "arn:aws:sqs:us-east-1:000000000000:q"}
	const want = `{"reason":"permanent","error":"no \"card\"","message_id":"m-1","record_id":"pay#o-1","source":"arn:aws:sqs:us-east-1:000000000000:q"}`
	if got := note.String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := Parse(want); got != note {
		t.Errorf("parsed %+v, want %+v", got, note)
	}
}

// Later releases must read and write this form.
func TestFormatOfEveryMember(t *testing.T) {
	const fixture = `{"reason":"held","error":"in doubt","message_id":"m-1","deduplication_id":"d-1","record_id":"pay#o-1",` +
		`"step_id":"step:charge#o-1","source":"orders","function":"arn:aws:lambda:us-east-1:000000000000:function:pay"}`
	note := Note{
		Reason: "held", Error: "in doubt", MessageID: "m-1", DeduplicationID: "d-1", RecordID: "pay#o-1",
		StepID: "step:charge#o-1", Source: "orders", Function: "arn:aws:lambda:us-east-1:000000000000:function:pay",
	}
	if got := Parse(fixture); got != note {
		t.Errorf("parsed %+v, want %+v", got, note)
	}
	if got := note.String(); got != fixture {
		t.Errorf("got %s, want %s", got, fixture)
	}
}

func TestAnyErrorFitsAnAttribute(t *testing.T) {
	awkward := strings.Repeat("\x00\xff\ufffe\uffffé\n", 10_000)
	got := Note{Error: awkward, RecordID: awkward, MessageID: "m-1"}.String()
	if len(got) > 1100 || !utf8.ValidString(got) || strings.ContainsAny(got, "\x00\ufffe\uffff") || Parse(got).MessageID != "m-1" {
		t.Errorf("%d bytes: %q", len(got), got)
	}
}

func TestOtherValuesAreNoNote(t *testing.T) {
	for _, value := range []string{"", "hello", "[]", "null", `{"message_id":"m-1","reason":7}`} {
		if got := Parse(value); got != (Note{}) {
			t.Errorf("%q gave %+v", value, got)
		}
	}
}
