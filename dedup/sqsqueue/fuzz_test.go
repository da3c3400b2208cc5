package sqsqueue_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

// Whatever a body holds, its neighbour is processed, and one more envelope
// around it changes nothing that the handler sees.
func FuzzEnvelopes(f *testing.F) {
	for _, seed := range []string{
		"text", `{"n":1}`, s3Test, s3(s3Record("a+%41", "01"), s3Record("%zz", "02")), bridge("e", sns("s", "x")), bridge("e", `{"a":1,"a":2}`), bridge("e", `{"a":1,"a":1}`), bridge("e", `[1]`),
		"\uFEFF" + sns("s", bridge("e", `{}`), `,"MessageAttributes":{"n":{"Type":"Number","Value":"1e2"},"b":{"Type":"Binary","Value":"AA=="}}`),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if !utf8.ValidString(body) || strings.Contains(body, "ang") {
			t.Skip("SQS carries only Unicode, and the rig's handler would hang")
		}
		deliver := func(body string) (seen string, tooMany bool) {
			r := newRig(t, dedup.BodyHash(), sqsqueue.Config{})
			response, err := r.Handle(t.Context(), events.SQSEvent{Records: []events.SQSMessage{message("1", "\x00neighbour"), message("2", body)}})
			if err != nil || len(r.results) < 2 || !r.results[0].Ack() {
				t.Fatalf("%v, %+v", err, r.results)
			}
			acked := true
			for _, result := range r.results[1:] {
				acked = acked && result.Ack()
				tooMany = tooMany || result.Err != nil && strings.Contains(result.Err.Error(), "more than 4")
				seen += string(result.Outcome) + " " + result.RecordID + "\n" // the id is a hash of the payload
			}
			if acked != (len(response.BatchItemFailures) == 0) {
				t.Fatalf("response %v to %+v", response, r.results)
			}
			return seen, tooMany
		}
		bare, _ := deliver(body)
		if wrapped, tooMany := deliver(sns("outer", body)); wrapped != bare && !tooMany {
			t.Fatalf("bare:\n%swrapped:\n%s", bare, wrapped)
		}
	})
}
