package dynamostore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

type item = map[string]types.AttributeValue

func s(v string) types.AttributeValue { return &types.AttributeValueMemberS{Value: v} }
func n(v string) types.AttributeValue { return &types.AttributeValueMemberN{Value: v} }
func key(id string) item              { return item{"id": s(id)} }

// now is the tests' clock: far enough ahead that no emulator's TTL deletes anything.
func now() time.Time { return time.Unix(4_000_000_000, 0) }

// A fixture is a store whose requests pass through a wire, and a direct view of its table.
type fixture struct {
	*dynamostore.Store
	t     *testing.T
	cfg   aws.Config // goes through wire
	wire  *wire
	db    *dynamodb.Client
	table string
}

func setUp(t *testing.T) *fixture {
	cfg := awstest.Config(t)
	f := &fixture{t: t, cfg: cfg, wire: &wire{sent: map[string][]string{}}, db: dynamodb.NewFromConfig(cfg), table: awstest.Table(t, cfg)}
	f.cfg.HTTPClient = f.wire
	f.Store = dynamostore.New(f.cfg, f.table)
	return f
}

func (f *fixture) seed(it item) {
	f.t.Helper()
	if _, err := f.db.PutItem(f.t.Context(), &dynamodb.PutItemInput{TableName: &f.table, Item: it}); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) stored(id string) item {
	f.t.Helper()
	out, err := f.db.GetItem(f.t.Context(), &dynamodb.GetItemInput{TableName: &f.table, Key: key(id), ConsistentRead: aws.Bool(true)})
	if err != nil {
		f.t.Fatal(err)
	}
	return out.Item
}

// want checks a whole item; nil means that there must be none.
func (f *fixture) want(id string, want item) {
	f.t.Helper()
	if got := f.stored(id); len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		f.t.Errorf("item %s:\n got %s\nwant %s", id, show(got), show(want))
	}
}

func show(it item) (lines []string) {
	for name, v := range it {
		lines = append(lines, fmt.Sprintf("%s=%T%v", name, v, v))
	}
	slices.Sort(lines)
	return lines
}

// add is an update that fails its condition if it would take the count below zero.
func (f *fixture) add(id string, delta int) types.Update {
	return types.Update{
		TableName: &f.table, Key: key(id),
		UpdateExpression: aws.String("SET #c = #c + :d"), ConditionExpression: aws.String("#c >= :least"),
		ExpressionAttributeNames:  map[string]string{"#c": "count"},
		ExpressionAttributeValues: item{":d": n(fmt.Sprint(delta)), ":least": n(fmt.Sprint(-delta))},
	}
}

func counter(id, count string) item { return item{"id": s(id), "count": n(count)} }

func completions(ids ...string) (writes []dedup.Write) {
	for _, id := range ids {
		writes = append(writes, dedup.Write{Record: dedup.Record{ID: id, Status: dedup.StatusCompleted, Owner: "me"}, Now: now()})
	}
	return writes
}

func found(t *testing.T, err error) map[string]*dedup.Record {
	t.Helper()
	mismatch, ok := errors.AsType[*dedup.MismatchError](err)
	if !ok {
		t.Fatalf("got %v, want a mismatch", err)
	}
	return mismatch.Found
}

type order struct {
	ID       string `json:"id"`
	Quantity int    `json:"quantity"`
}

// consumer has no cache, so that every answer comes from the table.
func consumer(t *testing.T, mode dedup.Mode) *dedup.Consumer {
	t.Helper()
	c, err := dedup.New(dedup.Config{Name: "shop", Key: dedup.Field("id"), CacheSize: -1, Now: now, Logger: slog.New(slog.DiscardHandler)}, mode)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func batch(orders ...order) (b dedup.Batch) {
	for i, o := range orders {
		b.Deliveries = append(b.Deliveries, dedup.Delivery{ID: fmt.Sprint(i), Payload: fmt.Appendf(nil, `{"id":%q,"quantity":%d}`, o.ID, o.Quantity)})
	}
	return b
}

// expect runs a batch. Each of want is an outcome or, for a rejection, its reason.
func expect(t *testing.T, c *dedup.Consumer, b dedup.Batch, want ...string) {
	t.Helper()
	results := c.Process(context.Background(), b)
	got := make([]string, len(results))
	for i, r := range results {
		if got[i] = string(r.Outcome); r.Outcome == dedup.Rejected {
			got[i] = string(r.Reason)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v\n%+v", got, want, results)
	}
}

// A fault answers a request in the emulator's place. It may call send first.
type fault func(send func() (*http.Response, error)) (*http.Response, error)

// A wire records requests by operation, and injects faults.
type wire struct {
	mu     sync.Mutex
	sent   map[string][]string
	faults map[string][]fault
}

// inject gives the next requests of one operation a fault each, in place of any left over.
func (w *wire) inject(op string, faults ...fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = map[string][]fault{op: faults}
}

func (w *wire) requests(op string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.sent[op])
}

func (w *wire) Do(req *http.Request) (*http.Response, error) {
	_, op, _ := strings.Cut(req.Header.Get("X-Amz-Target"), ".")
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	send := func() (*http.Response, error) { return http.DefaultClient.Do(req) }

	var next fault
	w.mu.Lock()
	w.sent[op] = append(w.sent[op], string(body))
	if faults := w.faults[op]; len(faults) > 0 {
		next, w.faults[op] = faults[0], faults[1:]
	}
	w.mu.Unlock()
	if next != nil {
		return next(send)
	}
	return send()
}

func reply(status int, body string) fault {
	return func(func() (*http.Response, error)) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: http.Header{}, ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func refusal(code, members string) fault {
	return reply(http.StatusBadRequest, `{"__type":"com.amazonaws.dynamodb.v20120810#`+code+`"`+members+`}`)
}

func cancellation(codes ...string) fault {
	return refusal("TransactionCanceledException", `,"CancellationReasons":[{"Code":"`+strings.Join(codes, `"},{"Code":"`)+`"}]`)
}

func outage(requests int) []fault {
	return slices.Repeat([]fault{reply(http.StatusInternalServerError, "{}")}, requests)
}

// lostReply lets the request land, and then breaks the connection.
func lostReply(send func() (*http.Response, error)) (*http.Response, error) {
	if resp, err := send(); err == nil {
		resp.Body.Close()
	}
	return nil, errors.New("connection reset by peer")
}
