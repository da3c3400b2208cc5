package lambdastream_test

import (
	"slices"
	"testing"

	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func TestATumblingWindowIsAnsweredWithAState(t *testing.T) {
	const window = `{"window":{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:02:00Z"},"state":{},`
	r := newRig(t)
	h := r.start("leased")
	for name, event := range map[string][]byte{
		"with records":   slices.Concat([]byte(window), deduptest.KinesisEvent(entries("a/a1")...)[1:]),
		"its final call": []byte(window + `"Records":[],"isFinalInvokeForWindow":true}`),
	} {
		if answer, err := r.tryInvoke(h, event); err != nil || answer != `{"batchItemFailures":[],"state":{}}` {
			t.Errorf("%s: the answer is %s, %v", name, answer, err)
		}
	}
	expect(t, "effects", r.effects, "a1")
}
