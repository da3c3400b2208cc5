package local

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/sqsonce/sqsonce/internal/dev/emulator"
	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
)

var bare, endpoint string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sqsonce-test-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if bare, err = Build(context.Background(), "testdata/bare", dir); err != nil {
		log.Panic(err)
	}
	var stop func()
	endpoint, stop = emulator.StartWithFIFOAttributes()
	defer stop()
	m.Run()
}

// A harness runs the bare function, and collects the records of the batches that it finished.
type harness struct {
	*Runner
	t   *testing.T
	mu  sync.Mutex
	saw []events.SQSMessage
}

func start(t *testing.T, cfg Config) *harness {
	t.Helper()
	h := &harness{t: t}
	cfg.Name, cfg.Command, cfg.Endpoint = "bare", []string{bare}, endpoint
	cfg.Log = func(line string) {
		if _, text, ok := strings.Cut(line, "] saw "); ok {
			var m events.SQSMessage
			if err := json.Unmarshal([]byte(text), &m); err != nil {
				t.Error(err)
			}
			h.mu.Lock()
			defer h.mu.Unlock()
			h.saw = append(h.saw, m)
		}
	}
	var err error
	if h.Runner, err = Start(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

func (h *harness) run(messages ...msgfile.Message) Summary {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	if err := h.Send(ctx, messages); err != nil {
		h.t.Fatal(err)
	}
	if err := h.Drain(ctx, nil); err != nil {
		h.t.Fatal(err)
	}
	s, err := h.Finish(ctx)
	if err != nil {
		h.t.Fatal(err)
	}
	return s
}

func TestOnlyReportedFailuresReturn(t *testing.T) {
	t.Parallel()
	s := start(t, Config{Timeout: time.Second, MaxReceives: 2}).run(
		msgfile.Message{Body: `{"do":"fail"}`}, msgfile.Message{Body: `{"do":"metrics"}`}, msgfile.Message{Body: `text`})
	for i := range s.DeadLetters {
		s.DeadLetters[i].MessageID = "" // it is random, and Settled shows that it was right
	}
	if s.Acknowledged != 2 || s.Returned != 2 || s.Settled != 3 || s.Outcomes["Processed"] != 2 ||
		!slices.Equal(s.DeadLetters, []DeadLetter{{Body: `{"do":"fail"}`, Reason: NoReason}}) {
		t.Errorf("got %+v", s)
	}
}

func TestFailedInvocationIsRetried(t *testing.T) {
	t.Parallel()
	var messages []msgfile.Message
	for _, do := range []string{"error", "panic", "exit", "hang"} {
		messages = append(messages, msgfile.Message{Body: fmt.Sprintf(`{"do":%q,"once":true}`, do)})
	}
	s := start(t, Config{Workers: 1, BatchSize: 1, Timeout: time.Second}).run(messages...)
	for _, cause := range []string{"function error: no \x1b[2J good", "function error: boom", "crashed (exit status 7)", "timed out after 1s"} {
		if s.Failures[cause] != 1 {
			t.Errorf("want one %q in %v", cause, s.Failures)
		}
	}
	var out strings.Builder
	s.Print(&out)
	if s.Acknowledged != 4 || len(s.DeadLetters) != 0 || !strings.Contains(out.String(), `no \x1b[2J good`) {
		t.Errorf("got %q", out.String())
	}
}

func TestKill(t *testing.T) {
	t.Parallel()
	h := start(t, Config{Timeout: 2 * time.Second})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if h.Kill(func(string) bool { return false }) || !h.Kill(nil) {
			t.Error("Kill must end a busy worker, and only one that matches")
		}
	}))
	defer server.Close()
	if h.Kill(nil) {
		t.Error("killed an idle worker")
	}
	s := h.run(msgfile.Message{Body: fmt.Sprintf(`{"do":"call","url":%q,"once":true}`, server.URL)})
	if len(s.Failures) != 1 || s.Returned != 1 || s.Acknowledged != 1 {
		t.Errorf("got %+v", s)
	}
}

// Four batches fail, and come back while the only worker is stuck on a fifth, so that more messages
// return at once than one receive holds. One worker also keeps the log in the order of processing.
func TestFIFOOrderSurvivesRedelivery(t *testing.T) {
	t.Parallel()
	const groups = 4
	var messages []msgfile.Message
	want, got := map[string][]string{}, map[string][]string{}
	for i := range 100 {
		m := msgfile.Message{Body: fmt.Sprintf(`{"n":%d}`, i), GroupID: fmt.Sprint("g", i/10%groups)}
		if i < 10*groups {
			m.Body = fmt.Sprintf(`{"n":%d,"do":"error","once":true}`, i)
		} else if i == 10*groups {
			m = msgfile.Message{Body: `{"do":"hang","once":true}`, GroupID: "stuck"}
		}
		messages = append(messages, m)
		want[m.GroupID] = append(want[m.GroupID], m.Body)
	}
	h := start(t, Config{FIFO: true, Workers: 1, Timeout: time.Second, Visibility: time.Second})
	s := h.run(messages...)
	for _, m := range h.saw {
		group := m.Attributes["MessageGroupId"]
		got[group] = append(got[group], m.Body)
	}
	if !reflect.DeepEqual(got, want) || s.Returned < 10*groups {
		t.Errorf("after %+v:\ngot  %v\nwant %v", s.Stats, got, want)
	}
}

func TestEventIsFaithful(t *testing.T) {
	t.Parallel()
	h := start(t, Config{FIFO: true})
	m := msgfile.Message{Body: "<é>\r\n", GroupID: "g", Attributes: map[string]msgfile.Attribute{
		"s": {DataType: "Number", StringValue: "1"}, "b": {DataType: "Binary", BinaryValue: []byte{0, 255}},
	}}
	h.run(m, m)
	if len(h.saw) != 2 {
		t.Fatalf("both copies must reach the function; saw %+v", h.saw)
	}
	got := h.saw[0]
	if got.Body != m.Body || got.EventSource != "aws:sqs" || !strings.HasSuffix(got.EventSourceARN, ".fifo") || got.Attributes["MessageGroupId"] != "g" ||
		len(got.MessageAttributes) != 2 || *got.MessageAttributes["s"].StringValue != "1" || string(got.MessageAttributes["b"].BinaryValue) != "\x00\xff" {
		t.Errorf("got %+v", got)
	}
	for _, name := range []string{"ApproximateReceiveCount", "ApproximateFirstReceiveTimestamp", "SentTimestamp", "SenderId", "SequenceNumber", "MessageDeduplicationId"} {
		if got.Attributes[name] == "" {
			t.Errorf("no %s in %v", name, got.Attributes)
		}
	}
}

func TestLargeBatch(t *testing.T) {
	t.Parallel()
	s := start(t, Config{BatchSize: 100, Workers: 1}).run(slices.Repeat([]msgfile.Message{{Body: "x"}}, 250)...)
	if s.Acknowledged != 250 || s.Returned != 0 {
		t.Errorf("got %+v", s.Stats)
	}
}

func TestSeedRoundTrip(t *testing.T) {
	t.Parallel()
	const item = `{"id":"a","l":[true,null,"x"],"m":{"n":0.1},"n":9007199254740993}`
	read := func(text string) ([]Item, error) {
		name := filepath.Join(t.TempDir(), "seed.json")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadSeed(name)
	}
	seed, err := read(item)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(start(t, Config{Seed: seed}).run().Items); string(got) != "["+item+"]" {
		t.Errorf("got %s", got)
	}
	for _, second := range []string{item, `{"id":{"S":"b"}}`, `{"id":1}`, `7`} {
		if _, err := read(item + "\n" + second); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s: got %v", second, err)
		}
	}
}
