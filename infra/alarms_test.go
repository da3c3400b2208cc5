package infra_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
	"github.com/sqsonce/sqsonce/infra/internal/suite"
)

const watchedFor = 3 * time.Hour

var errDenied = errors.New("access denied")

// A stall is one message, and the trouble that keeps it in its queue.
type stall struct {
	alarm                             string
	fifo                              bool
	storeDown, outboxDown, vendorDown bool
	poison                            bool // every dead-letter send is denied
}

// TestAStallRaisesItsAlarm feeds the handler's own metrics to the templates' alarms.
// One message gives the sparsest data, and a second would only add to it.
func TestAStallRaisesItsAlarm(t *testing.T) {
	ours := readTemplate(t)
	for _, c := range []struct {
		tpl        template
		x          string
		retryDelay time.Duration
	}{
		{ours, "Inventory", 0},
		{ours, "Payments", suite.Must(time.ParseDuration(ours.Parameters["PaymentRetryDelay"].Default))(t)},
		{ours, "Ledger", 0},
		{ours, "Orders", 0},
		{initTemplate(t, "sqs"), "Shop", 0},
	} {
		for _, s := range []stall{
			{alarm: "StoreUnavailable", storeDown: true},
			{alarm: "OutboxUnsent", outboxDown: true, fifo: true},
			{alarm: "DeadLetterFailed", poison: true, fifo: true},
			{alarm: "BreakerOpen", vendorDown: true},
		} {
			t.Run(c.x+s.alarm, func(t *testing.T) {
				alarm := c.tpl.get(c.x + s.alarm + "Alarm")
				raisedBy := 5 * time.Minute
				if s.vendorDown {
					// A lone message must first use its attempts, which takes up to 15 delays, and then be put off twice.
					raisedBy += 30 * c.retryDelay
				}
				lasting := s.play(t, strings.ToLower(c.x), c.retryDelay, watchedFor)
				once := s.play(t, strings.ToLower(c.x), c.retryDelay, time.Nanosecond)
				for at := time.Minute; at <= watchedFor; at += time.Minute {
					// A minute is allowed for the line to reach CloudWatch.
					if at >= raisedBy-time.Minute && !raised(t, alarm, lasting, at) {
						t.Fatalf("the alarm is quiet after %v", at)
					}
					if raised(t, alarm, once, at) {
						t.Fatalf("one failed delivery raised the alarm after %v", at)
					}
				}
			})
		}
	}
}

// A point is one line of metrics.
type point struct {
	at     time.Duration
	fields map[string]any
}

// raised evaluates an "M out of N" alarm on a sum, as CloudWatch documents it.
func raised(t *testing.T, alarm properties, points []point, now time.Duration) bool {
	if alarm.Namespace != "sqsonce" || alarm.Statistic != "Sum" || alarm.Comparison != "GreaterThanThreshold" || alarm.Missing != "notBreaching" {
		t.Fatalf("cannot evaluate %+v", alarm)
	}
	period := time.Duration(alarm.Period) * time.Second
	sums := map[int]float64{} // by the number of periods before now
	for _, p := range points {
		if p.at < now && p.fields[alarm.Dimensions[0].Name] == alarm.Dimensions[0].Value {
			value, _ := p.fields[alarm.Metric].(float64)
			sums[int((now-p.at-1)/period)] += value
		}
	}
	threshold := suite.Must(strconv.ParseFloat(alarm.Threshold, 64))(t)
	breaching := 0
	for ago := range alarm.Periods {
		if sums[ago] > threshold {
			breaching++
		}
	}
	if alarm.Datapoints == 0 {
		return breaching == alarm.Periods
	}
	return breaching >= alarm.Datapoints
}

// play delivers the message whenever the handler asks for it, for that long, in virtual time.
func (s stall) play(t *testing.T, name string, retryDelay, length time.Duration) (points []point) {
	synctest.Test(t, func(t *testing.T) {
		silent := slog.New(slog.DiscardHandler)
		settings := dedup.Config{Name: name, Key: dedup.BodyHash(), RideOut: 72 * time.Hour, Logger: silent}
		if s.outboxDown {
			settings.Outbox = &missingQueue{}
		}
		consumer := suite.Must(dedup.New(settings, s.mode()))(t)
		queue := &denyingSQS{}
		var line bytes.Buffer
		handler := suite.Must(sqsqueue.NewHandler(consumer, sqsqueue.Config{
			Client: queue, DeadLetterURL: "http://127.0.0.1/000000000000/dead", RetryDelay: retryDelay, Metrics: &line, Logger: silent,
		}))(t)
		event := deduptest.SQSEvent("1")
		if s.fifo {
			event = deduptest.FIFOEvent("group", "1")
		}
		start := time.Now()
		for n := 1; time.Since(start) < length; n++ {
			event.Records[0].Attributes["ApproximateReceiveCount"] = strconv.Itoa(n)
			event.Records[0].Attributes["SentTimestamp"] = strconv.FormatInt(start.UnixMilli(), 10)
			queue.hidden = 180 * time.Second
			line.Reset()
			response := suite.Must(handler.Handle(t.Context(), event))(t)
			p := point{at: time.Since(start)}
			err := json.Unmarshal(line.Bytes(), &p.fields)
			if err != nil || len(response.BatchItemFailures) != 1 {
				t.Fatalf("the message did not stall: %s (%v)", &line, err)
			}
			points = append(points, p)
			time.Sleep(queue.hidden)
		}
	})
	return points
}

func (s stall) mode() dedup.Mode {
	if s.outboxDown {
		return dedup.Transactional(&deduptest.Store{}, func(_ context.Context, _ *deduptest.Tx, m dedup.Message[int]) error {
			return m.Emit(dedup.Outgoing{Queue: "missing", Body: "next"})
		})
	}
	var store dedup.Store = &deduptest.Store{}
	if s.storeDown {
		store = denyingStore{}
	}
	return dedup.Leased(store, func(context.Context, dedup.Message[int]) error {
		if s.poison {
			return dedup.Permanent(errors.New("poison"))
		}
		return errors.New("the vendor is down")
	})
}

type denyingStore struct{}

func (denyingStore) Get(context.Context, []string) (map[string]dedup.Record, error) {
	return nil, errDenied
}

func (denyingStore) Swap(context.Context, dedup.Write) error { return errDenied }

type missingQueue struct{ deduptest.Outbox }

func (*missingQueue) Send(context.Context, ...dedup.Outgoing) error {
	return errors.New("no such queue")
}

// denyingSQS denies every send, and remembers the last delay that was set.
type denyingSQS struct{ hidden time.Duration }

func (*denyingSQS) GetQueueUrl(_ context.Context, in *sqs.GetQueueUrlInput, _ ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error) { //nolint:revive // the SDK's name
	return &sqs.GetQueueUrlOutput{QueueUrl: in.QueueName}, nil
}

func (*denyingSQS) SendMessage(context.Context, *sqs.SendMessageInput, ...func(*sqs.Options)) (*sqs.SendMessageOutput, error) {
	return nil, errDenied
}

func (q *denyingSQS) ChangeMessageVisibilityBatch(_ context.Context, in *sqs.ChangeMessageVisibilityBatchInput, _ ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error) {
	q.hidden = time.Duration(in.Entries[0].VisibilityTimeout) * time.Second
	return &sqs.ChangeMessageVisibilityBatchOutput{}, nil
}

func TestANewQueueProjectHasEveryAlarm(t *testing.T) {
	var metrics []string
	for _, resource := range initTemplate(t, "sqs").Resources {
		metrics = append(metrics, resource.Properties.Metric)
	}
	for _, want := range []string{
		"ApproximateAgeOfOldestMessage", "ApproximateNumberOfMessagesVisible", "Errors",
		"Unrecorded", "Conflicts", "Unavailable", "BreakerOpen", "OutboxUnsent", "DeadLetterFailed",
	} {
		if !slices.Contains(metrics, want) {
			t.Errorf("it has no alarm on %s", want)
		}
	}
}
