//go:build powertools

package interop

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
	"github.com/sqsonce/sqsonce/internal/dev/tables"
)

const functionName = "shop-fn"

// A peer is a process that runs messages through one edition of Powertools.
type peer struct {
	language dedup.PowertoolsLanguage
	prefix   string // the one that it uses when given none
	in       io.Writer
	out      *bufio.Scanner
}

// eachPeer runs f against each edition, with an emulator.
func eachPeer(t *testing.T, f func(*testing.T, aws.Config, *peer)) {
	for _, edition := range []struct {
		peer
		program, script string
	}{
		{peer{language: dedup.PowertoolsTypeScript, prefix: functionName}, "node", "../../bench/peers/dist/interop.cjs"},
		{peer{language: dedup.PowertoolsPython, prefix: functionName + ".__main__.run.<locals>.handler"}, "../../.tools/peers/bin/python", "../../bench/peers/interop.py"},
	} {
		t.Run(string(edition.language), func(t *testing.T) {
			cfg := awstest.Config(t)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, edition.program, edition.script, *cfg.BaseEndpoint)
			cmd.Stderr = t.Output()
			cmd.Env = []string{
				"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_LAMBDA_FUNCTION_NAME=" + functionName,
				"AWS_REGION=" + cfg.Region, "AWS_DEFAULT_REGION=" + cfg.Region,
				"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true", "NODE_NO_WARNINGS=1",
			}
			in, err := cmd.StdinPipe()
			must(t, err)
			out, err := cmd.StdoutPipe()
			must(t, err)
			if err := cmd.Start(); err != nil {
				t.Fatalf("%v; make test-powertools installs the packages", err)
			}
			defer func() { cancel(); _ = cmd.Wait() }()
			edition.in, edition.out = in, bufio.NewScanner(out)
			f(t, cfg, &edition.peer)
		})
	}
}

// A pair is an old consumer and its port, on one table, with one message.
type pair struct {
	*testing.T
	peer   *peer
	aws    aws.Config
	table  string
	layout dynamostore.Layout

	expression, validate string // the old consumer's, in JMESPath
	key                  dedup.Key
	scheme               dedup.PowertoolsConfig
	transactional        bool
	ahead                time.Duration // of the port's clock

	message dedup.Delivery
}

func newPair(t *testing.T, cfg aws.Config, p *peer) *pair {
	return &pair{
		T: t, peer: p, aws: cfg, table: awstest.Table(t, cfg),
		expression: "powertools_json(body).id", key: dedup.Field("id"), scheme: dedup.PowertoolsConfig{Prefix: "shop"},
		message: dedup.Delivery{ID: "m-1", Payload: []byte(`{"id":"o-1"}`), Attributes: map[string]string{"ref": "réf 7"}},
	}
}

// old gives the message to Powertools, with a handler that will succeed, fail or die,
// or to its middleware for middy.
func (p *pair) old(handler, want string) {
	p.Helper()
	must(p.T, json.NewEncoder(p.peer.in).Encode(map[string]any{
		"table": p.table, "layout": p.layout, "prefix": p.scheme.Prefix, "hash": p.scheme.Hash,
		"key": p.expression, "validate": p.validate, "handler": handler,
		"record": map[string]any{
			"messageId": p.message.ID, "body": string(p.message.Payload),
			"messageAttributes": map[string]any{"ref": map[string]string{"stringValue": p.message.Attributes["ref"]}},
		},
	}))
	if !p.peer.out.Scan() {
		p.Fatal("Powertools did not answer; make test-powertools installs the packages")
	}
	if got := p.peer.out.Text(); got != want {
		p.Errorf("Powertools: got %s, want %s", got, want)
	}
}

// port gives the message to a new consumer. A nil handler succeeds.
func (p *pair) port(handler func(dedup.Message[struct{}]) error, want dedup.Outcome) dedup.Result {
	p.Helper()
	run := func(_ context.Context, m dedup.Message[struct{}]) error {
		if handler == nil {
			return nil
		}
		return handler(m)
	}
	store := dynamostore.New(p.aws, p.table).WithLayout(p.layout)
	mode := dedup.Leased(store, run)
	if p.transactional {
		mode = dedup.Transactional(store, func(ctx context.Context, _ *dynamostore.Tx, m dedup.Message[struct{}]) error { return run(ctx, m) })
	}
	scheme := p.scheme
	if scheme.Language = p.peer.language; scheme.Prefix == "" {
		scheme.Prefix = p.peer.prefix
	}
	c, err := dedup.New(dedup.Config{
		Name: "port", Key: p.key.Powertools(scheme), Logger: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return time.Now().Add(p.ahead) },
	}, mode)
	must(p.T, err)
	r := c.Process(p.Context(), dedup.Batch{Deliveries: []dedup.Delivery{p.message}})[0]
	if r.Outcome != want {
		p.Errorf("the port: got %+v, want %s", r, want)
	}
	return r
}

// sortedTable creates a table with a string partition key and sort key.
func sortedTable(t *testing.T, cfg aws.Config, pk, sk string) string {
	t.Helper()
	name := "sorted-" + rand.Text()
	_, err := tables.Create(t.Context(), dynamodb.NewFromConfig(cfg), name, tables.Keys{Partition: pk, Sort: sk})
	if err != nil {
		t.Fatal(err)
	}
	return name
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
