package sqsqueue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/sqsqueue"
)

// puttingOff returns a rig whose handler asks for every message to wait that long.
func puttingOff(t *testing.T, wait time.Duration) *rig {
	r := &rig{t: t}
	r.startWith(dedup.Config{Key: dedup.MessageID(), Decode: dedup.Text}, dedup.Leased(&r.store, func(context.Context, dedup.Message[string]) error {
		return dedup.RetryAfter(errors.New("429"), wait)
	}), sqsqueue.Config{DeadLetterURL: dlqURL})
	return r
}

func TestADeferralWaitsAsAskedAndLongerOnceReceivesMount(t *testing.T) {
	r := puttingOff(t, 2*time.Minute)
	m := message("1", "a")
	r.expect(t.Context(), "deferred", "1", m)
	r.wantHidden("1", 120, 120)
	m.Attributes["ApproximateReceiveCount"] = "30"
	r.expect(t.Context(), "deferred", "1", m)
	r.wantHidden("1", 450, 900)
}

func TestWorkThatHadNoTimeComesBackAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.startWith(dedup.Config{Key: dedup.MessageID(), Decode: dedup.Text}, dedup.Leased(&r.store, func(context.Context, dedup.Message[string]) error {
			time.Sleep(20 * time.Second)
			return nil
		}), sqsqueue.Config{RetryDelay: time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		r.expect(ctx, "processed unstarted", "2", fifo("1", "g", "a"), fifo("2", "g", "b"))
		r.wantHidden("2", 1, 1)
	})
}

// A retainingSQS says that its queues keep a message for a day.
type retainingSQS struct {
	*fakeSQS
	reads int
}

func (q *retainingSQS) GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error) {
	q.reads++
	return &sqs.GetQueueAttributesOutput{Attributes: map[string]string{"MessageRetentionPeriod": "86400"}}, nil
}

func sentAgo(m events.SQSMessage, age time.Duration) events.SQSMessage {
	m.Attributes["SentTimestamp"] = fmt.Sprint(time.Now().Add(-age).UnixMilli())
	return m
}

func TestAMessageIsDeadLetteredBeforeItsQueueDeletesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		client := &retainingSQS{fakeSQS: &r.sqs}
		r.startWith(dedup.Config{Key: dedup.MessageID(), Decode: dedup.Text}, dedup.Repeatable(func(context.Context, dedup.Message[string]) error {
			return dedup.RetryAfter(nil, 9*time.Hour)
		}), sqsqueue.Config{Client: client, DeadLetterURL: dlqURL})

		r.expect(t.Context(), "deferred", "new", sentAgo(message("new", "a"), 0))
		if client.reads != 0 {
			t.Error("a new message cost a call")
		}
		old := sentAgo(message("old", "a"), 21*time.Hour)
		r.expect(t.Context(), "deferred", "old", old)
		r.wantHidden("old", 36*60, 36*60) // a tenth of the day is kept back
		time.Sleep(36 * time.Minute)
		r.expect(t.Context(), "expired", "", old)
		r.expect(t.Context(), "deferred", "sample", sentAgo(message("sample", "a"), 1000*time.Hour))
	})
}

func TestARetentionThatCannotBeReadIsTakenAsTheDefault(t *testing.T) {
	r := puttingOff(t, 0)
	r.expect(t.Context(), "deferred expired", "1", sentAgo(message("1", "a"), 80*time.Hour), sentAgo(message("2", "a"), 90*time.Hour))
	if !strings.Contains(r.logs.String(), "four days is assumed") {
		t.Errorf("the log is %q", &r.logs)
	}
}

func TestANoticeWhoseRecordsFailOutOfStepGivesOneLetter(t *testing.T) {
	r := newRig(t, dedup.EnvelopeID(), sqsqueue.Config{DeadLetterURL: dlqURL})
	r.expect(t.Context(), "failed", "0", message("0", s3(s3Record("fail", "01"))))
	both := message("1", s3(s3Record("fail", "01"), s3Record("fail", "02")))
	for range 3 {
		r.expect(t.Context(), "failed failed", "1", both)
	}
	r.expect(t.Context(), "exhausted failed", "", both)
	if len(r.sqs.sent) != 1 {
		t.Errorf("%d letters were sent", len(r.sqs.sent))
	}
}

func TestATimeoutShorterThanTheMarginIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, dedup.BodyHash(), sqsqueue.Config{})
		ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
		defer cancel()
		r.expect(ctx, "unstarted", "1", message("1", "a"))
		_, err := r.Handle(ctx, events.SQSEvent{Records: []events.SQSMessage{message("1", "a")}})
		for _, err := range []error{r.results[0].Err, err} {
			if !errors.Is(err, dedup.ErrNoTime) || !strings.Contains(err.Error(), "Config.Margin is 500ms") {
				t.Errorf("the error is %v", err)
			}
		}
	})
}
