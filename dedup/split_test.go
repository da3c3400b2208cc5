package dedup_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

func TestSplitKeysEachElement(t *testing.T) {
	for path, form := range map[string]string{"": "%s", "batch.events": `{"batch":{"events":%s}}`} {
		withRig(t, func(r *rig) {
			r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split(path)}
			body := func(array string) string { return fmt.Sprintf(form, array) }
			b := bodies(body(`[{"id":"a"},{"id":"b"}]`), body(`[{"id":"b"},{"id":"c"}]`), body(`[{"id":"a"}]`), body(`[]`), `{"id":"d"}`)
			r.expect(r.leased(nil), b, "processed processed duplicate ignored processed")
			r.wantRunsInAnyOrder("a b c d")
		})
	}
}

func TestSplitElementsDoNotShareTheMessagesKey(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		r.cfg.Key = dedup.MessageID()
		for _, want := range []string{"processed", "duplicate"} {
			r.expect(r.leased(nil), bodies(`[{"id":"a"},{"id":"a"}]`), want)
		}
		r.wantRuns("a a")
	})
}

func TestASplitMessageStaysUntilEveryEventIsDoneAndHasOneLetter(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		c := r.leased(only("b", once(failing(errBoom))))
		r.expect(c, bodies(`[{"id":"a"},{"id":"b"}]`), "failed")
		r.expect(c, bodies(`[{"id":"a"},{"id":"b"}]`), "processed")

		var letters atomic.Int64
		b := bodies(`[{},{"id":"c"},{}]`)
		b.DeadLetter = arrived("", "", &letters).DeadLetter
		r.expect(c, b, "dead:no-key")
		equal(r.T, "letters", letters.Load(), 1)
		r.wantRunsInAnyOrder("a b b c")
	})
}

func cloudEventOf(id string) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":%[1]q,"source":"s","type":"T","subject":%[1]q,"data":{"id":%[1]q}}`, id)
}

func TestAnElementWithAKeyOfItsOwnIsTheSameAtAnyPosition(t *testing.T) {
	a, b := cloudEventOf("a"), cloudEventOf("b")
	for _, key := range []dedup.Key{dedup.EnvelopeID(), dedup.Subject(), dedup.Kind().And(dedup.Subject())} {
		withRig(t, func(r *rig) {
			r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split(""), dedup.CloudEvents()}
			r.cfg.Key = key
			r.expect(r.leased(nil), bodies("["+a+","+b+"]"), "processed")
			r.expect(r.leased(nil), bodies("["+b+","+a+"]", b), "duplicate duplicate")
			r.wantRunsInAnyOrder("a b")
		})
	}
}

func TestElementsThatShareAnEnvelopeAreToldApart(t *testing.T) {
	inOneStep := func(ctx context.Context, d dedup.Delivery, limit int) ([]dedup.Delivery, error) {
		opened, _ := dedup.CloudEvents()(ctx, d, limit)
		return dedup.Split("")(ctx, opened[0], limit)
	}
	for _, steps := range [][]dedup.Unwrapper{{dedup.CloudEvents(), dedup.Split("")}, {inOneStep}} {
		withRig(t, func(r *rig) {
			r.cfg.Unwrap = append(steps, dedup.Split(""))
			r.cfg.Key = dedup.EnvelopeID()
			r.cfg.Fingerprint = dedup.NoFingerprint()
			const body = `{"specversion":"1.0","id":"1","source":"s","type":"T","data":[[{"id":"a"},{"id":"b"}],[{"id":"c"},{"id":"d"}]]}`
			r.expect(r.leased(nil), bodies(body), "processed")
			r.expect(r.leased(nil), bodies(body), "duplicate")
			r.wantRunsInAnyOrder("a b c d")
		})
	}
}

func TestAKeyThatNamesTheMessageAlwaysTellsItsElementsApart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split(""), dedup.CloudEvents()}
		r.cfg.Key = dedup.MessageID().And(dedup.EnvelopeType())
		r.cfg.Fingerprint = dedup.NoFingerprint()
		r.expect(r.leased(nil), bodies("["+cloudEventOf("a")+","+cloudEventOf("b")+"]"), "processed")
		r.wantRunsInAnyOrder("a b")
	})
}

func TestAnEventThatOneBodyRepeatsUnderItsOwnIDRunsOnce(t *testing.T) {
	for _, key := range []dedup.Key{dedup.EnvelopeID(), dedup.Subject(), dedup.Attribute("id")} {
		withRig(t, func(r *rig) {
			r.cfg.Key = key
			r.cfg.Unwrap = []dedup.Unwrapper{func(_ context.Context, d dedup.Delivery, _ int) (events []dedup.Delivery, _ error) {
				for id := range strings.FieldsSeq(string(d.Payload)) {
					d.Payload = fmt.Appendf(nil, `{"id":%q}`, id)
					d.EnvelopeID = []string{id}
					d.Envelope.Subject = id
					d.Attributes = map[string]string{"id": id}
					events = append(events, d)
				}
				return events, nil
			}}
			r.expect(r.leased(nil), bodies("a a b b"), "processed")
			r.wantRunsInAnyOrder("a b")
		})
	}
}

func TestTheFirstElementHasTheMessagesOwnKey(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		r.cfg.Key = dedup.MessageID()
		r.expect(r.leased(nil), bodies(`[{"id":"a"}]`), "processed")
		second := r.expect(r.leased(nil), bodies(`[{"id":"a"},{"id":"b"}]`), "processed")[0]
		equal(r.T, "record", second.RecordID, dedup.RecordID("test", "m1", "[1]"))
		r.wantRuns("a b")
	})
}

func TestElementsCannotShareAPowertoolsRecord(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		r.cfg.Key = dedup.MessageID().Powertools(dedup.PowertoolsConfig{Language: dedup.PowertoolsPython, Prefix: "old"})
		r.cfg.Fingerprint = dedup.NoFingerprint()
		result := r.expect(r.leased(nil), bodies(`[{"id":"a"},{"id":"b"}]`), "rejected:no-key")[0]
		mentions(r.T, result.Err, "Powertools")
	})
}

func TestASplitMessageWaitsAsLongAsAnyEventAsked(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		errs := map[dedup.ID]error{"a": errBoom, "b": dedup.RetryAfter(nil, time.Hour), "c": dedup.RetryAfter(nil, time.Minute)}
		c := r.leased(func(_ context.Context, m message) error { return errs[m.Body.ID] })
		result := r.expect(c, bodies(`[{"id":"a"},{"id":"b"},{"id":"c"}]`), "deferred")[0]
		equal(r.T, "wait", result.RetryAfter, time.Hour)
	})
}

func TestTheLetterOfASplitMessageSaysThatItHoldsOtherEvents(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Split("")}
		b := bodies(`[{"id":"a"},{}]`)
		b.DeadLetter = func(_ context.Context, _ int, result dedup.Result) error {
			mentions(r.T, result.Err, "others may not have run")
			return nil
		}
		r.expect(r.leased(failing(dedup.RetryAfter(nil, 0))), b, "dead:no-key")
	})
}
