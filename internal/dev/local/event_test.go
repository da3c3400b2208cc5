package local

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sqsonce/sqsonce/internal/dev/local/worker"
)

func TestReportedFailures(t *testing.T) {
	batch := []record{{MessageID: "a"}, {MessageID: "b"}}
	const all = "the whole batch"
	for response, want := range map[string]string{
		``:                           "",
		`null`:                       "",
		`{}`:                         "",
		`"done"`:                     "",
		`{"batchItemFailures":null}`: "",
		`{"batchItemFailures":[]}`:   "",
		`{"BatchItemFailures":[{"itemIdentifier":"a"}]}`:                        "",
		`{"batchItemFailures":[{"itemIdentifier":"b"}]}`:                        "b",
		`{"batchItemFailures":[{"itemIdentifier":"a"},{"itemIdentifier":"a"}]}`: "a",
		`{"batchItemFailures":`:                                                 all,
		`{"batchItemFailures":["a"]}`:                                           all,
		`{"batchItemFailures":[null]}`:                                          all,
		`{"batchItemFailures":[{"itemIdentifier":""}]}`:                         all,
		`{"batchItemFailures":[{"itemIdentifier":null}]}`:                       all,
		`{"batchItemFailures":[{"ItemIdentifier":"a"}]}`:                        all,
		`{"batchItemFailures":[{"itemIdentifier":"a"},{"itemIdentifier":"c"}]}`: all,
	} {
		failed, err := reportedFailures([]byte(response), batch)
		got := ""
		for _, m := range batch {
			if failed[m.MessageID] {
				got += m.MessageID
			}
		}
		if err != nil {
			got = all
		}
		if got != want {
			t.Errorf("%s fails %q, want %q", response, got, want)
		}
	}
}

func TestEventStopsAtThePayloadLimit(t *testing.T) {
	event, n := encodeEvent(slices.Repeat([]record{{Body: strings.Repeat("<", 1<<20)}}, 10))
	var decoded struct{ Records []record }
	if err := json.Unmarshal(event, &decoded); err != nil || n != 5 || len(decoded.Records) != n || len(event) > worker.MaxPayload {
		t.Errorf("%d records in %d bytes, %v", n, len(event), err)
	}
}

func TestGroupWithAGapIsHeldBack(t *testing.T) {
	// "a2" is message 2 of group a.
	receive := func(o *fifoOrder, count string, full bool, ids ...string) string {
		admitted := o.admit(mapSlice(ids, func(id string) record {
			return record{MessageID: id, Attributes: map[string]string{
				"MessageGroupId": id[:1], "SequenceNumber": id[1:], "ApproximateReceiveCount": count,
			}}
		}), full)
		return strings.Join(mapSlice(admitted, func(m record) string { return m.MessageID }), " ")
	}
	var o fifoOrder
	receive(&o, "1", true, "a1", "a2", "a3")
	receive(&o, "1", true, "b9", "b10", "b11")
	if got := receive(&o, "2", true, "b10", "a3", "b9"); got != "b9 b10" || len(o.held) != 1 {
		t.Errorf("a cut receive admitted %q and held %v", got, o.held)
	}
	// With room to spare, a1 can only be missing because it has left the queue.
	if got := receive(&o, "2", false, "a3", "a2"); got != "a2 a3" {
		t.Errorf("a whole receive admitted %q", got)
	}
}

func TestPrintable(t *testing.T) {
	if got, want := Printable("é\t'\\ \x1b\r\n\u009b\u202e\xff"), "é\t'\\ "+`\x1b\r\n\u009b\u202e\xff`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
