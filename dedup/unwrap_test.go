package dedup_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
)

// zipped gives different bytes for each name, as real producers' timestamps do.
func zipped(name, text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Name = name
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestKeysAndFingerprintsAreOfTheRealPayload(t *testing.T) {
	const payload = `{"id":"A","amount":5,"note":"???>>>~~~"}`
	forms := func(payload string) []string {
		return []string{
			payload,
			encoded(payload),
			encoded(zipped("a", payload)),
			encoded(zipped("b", payload)) + "\r\n",
			strconv.Quote(encoded(zipped("c", payload))),
			base64.RawURLEncoding.EncodeToString([]byte(payload)),
			encoded(payload)[:20] + "\r\n" + encoded(payload)[20:],
			zipped("d", payload),
			strconv.Quote(payload),
			"\ufeff" + strconv.Quote(strconv.Quote(payload)),
			`{"specversion":"1.0","id":"1","source":"s","type":"t","data":` + payload + `}`,
			`{"specversion":"1.0","id":"2","source":"s","type":"t","data_base64":"` + encoded(payload) + `"}`,
		}
	}
	unwrap := []dedup.Unwrapper{dedup.Base64(), dedup.Gzip(), dedup.JSONString(), dedup.CloudEvents()}
	for _, key := range []dedup.Key{dedup.Field("id"), dedup.BodyHash()} {
		withRig(t, func(r *rig) {
			r.cfg.Key = key
			r.cfg.Unwrap = unwrap
			r.expect(r.leased(nil), bodies(forms(payload)...), "processed"+strings.Repeat(" duplicate", 11))
		})
	}
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = unwrap
		changed := forms(strings.Replace(payload, "5", "6", 1))
		r.expect(r.leased(nil), bodies(append([]string{payload}, changed...)...), "processed"+strings.Repeat(" rejected:conflict", 12))
	})
}

func TestBrokenWrappingsAreRejectedWithTheirCause(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.Gzip(), dedup.CloudEvents(), dedup.Split("")}
		r.cfg.MaxPayload = 100_000
		const event = `{"specversion":"1.0","id":"1","source":"s","type":"t",`
		for body, cause := range map[string]string{
			zipped("", `{"id":1}`)[:20]:                      "not valid gzip",
			zipped("", strings.Repeat(" ", 100_001)):         "the limit is 100000 bytes",
			"[" + strings.Repeat("1,", 10_000) + "1]":        "more than 10000 events",
			`{"specversion":"1.0","type":"t","data":{}}`:     "needs a specversion of 1.0, an id",
			event + `"data":{},"data_base64":"e30="}`:        "both data and data_base64",
			event + `"data":{"id":1},"data":{"id":2}}`:       "repeated",
			strings.Replace(event, `"1"`, "1", 1) + `"a":1}`: "not a string",
		} {
			mentions(r.T, r.expect(r.leased(nil), bodies(body), "rejected:unreadable")[0].Err, cause)
		}
	})
}

func TestACloudEventGivesItsKindAndID(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{dedup.CloudEvents()}
		r.cfg.Key = dedup.EnvelopeID().And(dedup.Kind()).And(dedup.Subject()).And(dedup.Attribute("traceparent"))
		b := bodies(`{"specversion":"1.0","id":"1","source":"shop","type":"Paid","subject":"o-1","traceparent":"00-a"}`)
		equal(r.T, "record", r.expect(r.leased(nil), b, "processed")[0].RecordID, "test#shop#1#Paid#o-1#00-a")
	})
}

// fetching stands in for a step that loads a payload from elsewhere.
func fetching(fetch func(ctx context.Context, payload []byte, limit int) ([]byte, error)) []dedup.Unwrapper {
	return []dedup.Unwrapper{func(ctx context.Context, d dedup.Delivery, limit int) (_ []dedup.Delivery, err error) {
		d.Payload, err = fetch(ctx, d.Payload, limit)
		return []dedup.Delivery{d}, err
	}}
}

func TestFetchesRunInParallelWithTheBatchsContext(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = fetching(func(ctx context.Context, payload []byte, _ int) ([]byte, error) {
			_, hasDeadline := ctx.Deadline()
			equal(r.T, "has a deadline", hasDeadline, true)
			time.Sleep(20 * time.Second)
			return payload, nil
		})
		r.expectWithin(invocation, r.leased(nil), fifo("A1 A2 A3"), "processed processed processed")
	})
}

func TestWhatAFetchsErrorMeans(t *testing.T) {
	for err, want := range map[error]string{
		errBoom:                  "unavailable unstarted",
		dedup.RetryAfter(nil, 0): "deferred unstarted",
		dedup.Permanent(errBoom): "dead:unreadable processed",
		dedup.ErrIgnore:          "ignored processed",
	} {
		subtest(t, want, func(r *rig) {
			r.cfg.MaxAttempts = 1
			r.cfg.Unwrap = fetching(func(_ context.Context, payload []byte, _ int) ([]byte, error) {
				if bytes.Contains(payload, []byte("A1")) {
					return nil, err
				}
				return payload, nil
			})
			r.expect(r.grouped(nil), withDLQ(fifo("A1 A2"), nil), want)
		})
	}
}

func TestLargePayloadsAreLoadedAFewAtATimeAndKeepTheirOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		const size = 6000
		var loaded, mostLoaded atomic.Int64
		r.cfg.MaxPayload = 10_000
		r.cfg.Unwrap = fetching(func(_ context.Context, payload []byte, limit int) ([]byte, error) {
			if limit < size {
				return nil, dedup.ErrPayloadTooLarge
			}
			mostLoaded.Store(max(mostLoaded.Load(), loaded.Add(1)))
			return fmt.Appendf(nil, "%-*s", size, payload), nil
		})
		r.cfg.Middleware = []dedup.Middleware{func(ctx context.Context, _ dedup.Delivery, next next) {
			next(ctx)
			loaded.Add(-1)
		}}
		r.expect(r.leased(only("A2", failing(errBoom))), fifo("A1 A2 B1 B2 A3 B3"), "processed failed processed processed unstarted processed")
		equal(r.T, "most loaded at once", mostLoaded.Load(), 2)
	})
}

func TestADecoderCanIgnoreWhatIsNotJSON(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Decode = func(payload []byte, _ any) error {
			if bytes.HasPrefix(payload, []byte("Hello")) {
				return dedup.ErrIgnore
			}
			return nil
		}
		r.expect(r.leased(nil), bodies("Hello, subscriber.", "Goodbye."), "ignored rejected:unreadable")
	})
}

func TestIgnoringOneEventDoesNotLoseItsSiblings(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = append([]dedup.Unwrapper{dedup.Split("")}, fetching(func(_ context.Context, payload []byte, _ int) ([]byte, error) {
			if bytes.Contains(payload, []byte("ping")) {
				return nil, dedup.ErrIgnore
			}
			return payload, nil
		})...)
		r.expect(r.leased(nil), bodies(`[{"id":"A"},{"ping":1},{"id":"B"}]`, `[{"ping":1}]`), "processed ignored")
		r.wantRunsInAnyOrder("A B")
	})
}

func TestAStepThatReturnsNothingAcknowledgesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cfg.Unwrap = []dedup.Unwrapper{func(context.Context, dedup.Delivery, int) ([]dedup.Delivery, error) { return nil, nil }}
		mentions(r.T, r.expect(r.leased(nil), orders("A"), "rejected:unreadable")[0].Err, "ErrIgnore")
	})
}
