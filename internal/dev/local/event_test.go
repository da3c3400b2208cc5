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
