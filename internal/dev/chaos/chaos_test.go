package chaos

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/internal/dev/emulator"
)

func counting(landed *atomic.Int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		landed.Add(1)
		_, _ = w.Write([]byte("{}"))
	})
}

func TestTheSDKReadsEachFaultAsIntended(t *testing.T) {
	var landed atomic.Int64
	in := New(Config{Rate: 1e-12})
	server := httptest.NewServer(in.Wrap(counting(&landed)))
	defer server.Close()
	cfg := emulator.Config(server.URL)
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }

	describe := func(err error) string {
		if cancel, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
			codes := []string{*cancel.CancellationReasons[0].Code, *cancel.CancellationReasons[1].Code}
			slices.Sort(codes)
			return codes[0] + "+" + codes[1]
		}
		switch {
		case err == nil:
			return "ok"
		case retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool():
			return "throttled"
		}
		return "lost"
	}
	put := types.TransactWriteItem{Put: &types.Put{TableName: new("t"), Item: map[string]types.AttributeValue{}}}
	for i, want := range []struct {
		result string
		lands  int64
	}{{"None+TransactionConflict", 0}, {"lost", 1}, {"ok", 1}, {"None+ThrottlingError", 0}, {"throttled", 0}, {"ok", 1}, {"lost", 0}, {"ok", 1}} {
		_, err := dynamodb.NewFromConfig(cfg).TransactWriteItems(t.Context(), &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{put, put}})
		if lands := landed.Swap(0); describe(err) != want.result || lands != want.lands {
			t.Errorf("request %d landed %d times with %v; want %+v", i, lands, err, want)
		}
	}
	if _, err := sqs.NewFromConfig(cfg).ListQueues(t.Context(), nil); describe(err) != "throttled" {
		t.Errorf("SQS: %v; want a throttle", err)
	}
}

func TestKills(t *testing.T) {
	var landed, landedAtKill atomic.Int64
	backend := httptest.NewServer(counting(&landed))
	defer backend.Close()
	target, _ := url.Parse(backend.URL)
	in := New(Config{KillEvery: 4})
	p := in.Proxy(target)
	defer p.Close()

	seen := map[Fault]int{}
	for range 200 {
		landed.Store(0)
		landedAtKill.Store(-1)
		p.Begin(func() bool { landedAtKill.Store(landed.Load()); return true })
		if resp, err := http.Post(p.URL(), "", nil); err == nil {
			resp.Body.Close()
		}
		switch n := landedAtKill.Load(); {
		case p.End(n < 0):
			seen[KilledAtAnswer]++
		case n == 0:
			seen[KilledAtRequest]++
		case n == 1:
			seen[KilledAtReply]++
		}
	}
	total := 0
	for _, f := range []Fault{KilledAtRequest, KilledAtReply, KilledAtAnswer} {
		if total += seen[f]; seen[f] == 0 || seen[f] != in.Counts()[f] {
			t.Errorf("%s: saw %d, counted %d", f, seen[f], in.Counts()[f])
		}
	}
	if total != 51 {
		t.Errorf("%d kills; want two in the first four batches, then one in every four", total)
	}
}

func TestTheSeedFixesTheChoices(t *testing.T) {
	choices := func(seed uint64) (all []Fault) {
		in := New(Config{Seed: seed})
		for range 500 {
			how, _ := in.doom()
			all = append(all, how, in.choose(dynamoDB, faultsFor(dynamoDB, "PutItem")))
		}
		return all
	}
	if first := choices(1); !slices.Equal(first, choices(1)) || slices.Equal(first, choices(2)) {
		t.Error("want the same choices from the same seed, and others from another")
	}
}
