//go:build powertools

package interop

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

type message = dedup.Message[struct{}]

const inProgress = "IdempotencyAlreadyInProgressError"

func fail(message) error { return errors.New("declined") }

// portRuns checks the doubt of the run that counts: in a transaction, the last.
func (p *pair) portRuns(wantDoubt bool) {
	p.Helper()
	var doubt bool
	p.port(func(m message) error { doubt = m.Doubt; return nil }, dedup.Processed)
	if doubt != wantDoubt {
		p.Errorf("Doubt = %v, want %v", doubt, wantDoubt)
	}
}

func TestEachHonoursTheOthersRecords(t *testing.T) {
	stories := map[string]func(*pair){
		"it completed": func(p *pair) {
			p.old("succeed", "processed")
			p.port(nil, dedup.Duplicate)
		},
		"we completed": func(p *pair) {
			p.port(nil, dedup.Processed)
			p.old("succeed", "duplicate")
			if p.peer.language == dedup.PowertoolsTypeScript {
				p.old("middy", "duplicate")
			}
		},
		"it is in progress, then lapses": func(p *pair) {
			p.old("die", "died")
			p.port(nil, dedup.Busy)
			p.ahead = 2 * time.Minute
			p.portRuns(true)
			p.old("succeed", "duplicate")
		},
		"we are in progress": func(p *pair) {
			if p.transactional { // which takes no lease, and so loses the race
				p.port(func(message) error { p.old("succeed", "processed"); return nil }, dedup.Duplicate)
				return
			}
			p.port(func(message) error { p.old("succeed", inProgress); return nil }, dedup.Processed)
		},
		"we lapsed": func(p *pair) {
			want := dedup.Failed
			if p.ahead = -time.Hour; p.transactional {
				want = dedup.Duplicate
			}
			p.port(func(m message) error { p.old("succeed", "processed"); return fail(m) }, want)
			p.old("succeed", "duplicate") // our late failure left its record alone
		},
		"it failed": func(p *pair) {
			p.old("fail", "failed")
			p.portRuns(false)
		},
		"we released, and it takes over": func(p *pair) {
			p.port(fail, dedup.Failed)
			if r := p.port(fail, dedup.Failed); r.Failures != 2 {
				p.Errorf("Failures = %d, want 2", r.Failures)
			}
			p.old("succeed", "processed")
			p.port(nil, dedup.Duplicate)
		},
		"we released, and try again": func(p *pair) {
			p.port(fail, dedup.Failed)
			p.portRuns(false)
			p.old("succeed", "duplicate")
		},
		"its record expired": func(p *pair) {
			p.old("succeed", "processed")
			p.ahead = 61 * time.Minute
			p.port(nil, dedup.Processed)
		},
		"it validates payloads": func(p *pair) {
			p.validate = "body"
			p.port(fail, dedup.Failed)
			p.old("succeed", "processed")
			p.port(nil, dedup.Duplicate)
			p.message.Payload = []byte(`{"id":"o-2"}`)
			p.port(nil, dedup.Processed)
			p.old("succeed", "IdempotencyValidationError")
		},
	}
	custom := dynamostore.Layout{
		KeyAttr: "pk", SortKeyAttr: "sk", StaticPKValue: "idempotency#" + functionName,
		StatusAttr: "state", ExpiryAttr: "ttl", InProgressExpiryAttr: "until", DataAttr: "result",
	}
	eachPeer(t, func(t *testing.T, cfg aws.Config, peer *peer) {
		for name, story := range stories {
			for _, transactional := range []bool{false, true} {
				for _, renamed := range []bool{false, true} {
					t.Run(fmt.Sprintf("%s/transactional=%v/layout=%v", name, transactional, renamed), func(t *testing.T) {
						p := newPair(t, cfg, peer)
						if p.transactional = transactional; renamed {
							p.table, p.layout = sortedTable(t, cfg, "pk", "sk"), custom
						}
						story(p)
					})
				}
			}
		}
	})
}

func TestBothDeriveTheSameIDs(t *testing.T) {
	body := func(payload string) func(*pair) { return func(p *pair) { p.message.Payload = []byte(payload) } }
	keys := map[string]func(*pair){
		"non-ASCII":      body(`{"id":"Zoë 東京 🚚 \ud83d\udce6 \u00e9e\u0301"}`),
		"escapes":        body(`{"id":"a\"b\\c\/d\b\f\n\r\t\u0000\u001f\u007f\u0080\u2028\u2029\ufffd\uffff <&>'#% "}`),
		"integer":        body(`{ "id" : 4200 }`),
		"digits":         body(`{"id":"4200"}`),
		"zero":           body(`{"id":0}`),
		"least safe":     body(`{"id":-9007199254740991}`),
		"default prefix": func(p *pair) { p.scheme.Prefix = "" },
		"message id":     func(p *pair) { p.expression, p.key, p.message.OriginalID = "messageId", dedup.MessageID(), "m-0" },
		"attribute":      func(p *pair) { p.expression, p.key = "messageAttributes.ref.stringValue", dedup.Attribute("ref") },
		"list of one":    func(p *pair) { p.expression, p.scheme.List = "powertools_json(body).[id]", true },
		"list of several": func(p *pair) {
			p.expression, p.key, p.scheme.List = "powertools_json(body).[shop, order.n, id]", dedup.Field("shop", "order.n", "id"), true
			p.message.Payload = []byte(`{"id":"a, b","order":{"n":7},"shop":"Köln"}`)
		},
	}
	for _, hash := range []string{"md5", "sha1", "sha224", "sha256", "sha384", "sha512"} {
		keys[hash] = func(p *pair) { p.scheme.Hash = hash }
	}
	eachPeer(t, func(t *testing.T, cfg aws.Config, peer *peer) {
		bothWays := func(name string, setUp func(*pair)) {
			t.Run(name, func(t *testing.T) {
				p := newPair(t, cfg, peer)
				setUp(p)
				p.old("succeed", "processed")
				p.port(nil, dedup.Duplicate)
				p.table = awstest.Table(t, cfg)
				p.port(nil, dedup.Processed)
				p.old("succeed", "duplicate")
			})
		}
		for name, setUp := range keys {
			bothWays(name, setUp)
		}
		if peer.language == dedup.PowertoolsPython {
			bothWays("long integer", body(`{"id":123456789012345678901234567890}`))
		}
	})
}
