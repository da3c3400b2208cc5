package sqsqueue

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/redelivery"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

const (
	// These are SQS's default and its limit.
	defaultRetention = 4 * 24 * time.Hour
	longestRetention = 14 * 24 * time.Hour

	retentionTimeout  = time.Second
	retentionLife     = 15 * time.Minute
	retentionRetryGap = time.Minute

	// A first delivery that is younger than this is far from any queue's retention.
	youngAge = 15 * time.Second
)

// A retention is how long a queue keeps a message before it deletes it in silence.
type retention struct {
	period     time.Duration // zero if it was not needed
	assumed    bool          // the queue could not be asked
	validUntil time.Time
}

// giveUpAt returns when to stop retrying a message, so that there is time to dead-letter it.
func (r retention) giveUpAt(sentAt time.Time) time.Time {
	if r.period == 0 || sentAt.IsZero() {
		return time.Time{}
	}
	if age := time.Since(sentAt); age > longestRetention || !r.assumed && age > 2*r.period {
		return time.Time{} // no such queue holds it, so this is a sample event or a replay
	}
	return sentAt.Add(redelivery.GiveUpAge(r.period))
}

// retentionFor returns the retention of the messages' queue. It asks SQS only when a
// message is old or has come back, so healthy traffic costs no call.
func (h *Handler) retentionFor(ctx context.Context, messages []events.SQSMessage) retention {
	queueARN := messages[0].EventSourceARN
	var known retention
	if stored, ok := h.retentions.Load(queueARN); ok {
		known = stored.(retention)
	}
	if time.Now().Before(known.validUntil) || !slices.ContainsFunc(messages, mayBeNearItsEnd) {
		return known
	}
	period, err := h.readRetention(ctx, queueARN)
	switch {
	case err == nil:
		known = retention{period: period, validUntil: time.Now().Add(retentionLife)}
	case known.period == 0:
		h.cfg.Logger.WarnContext(ctx, "cannot read the queue's retention, so four days is assumed", "queue", queueARN, "error", err)
		known = retention{period: defaultRetention, assumed: true}
		fallthrough
	default:
		known.validUntil = time.Now().Add(retentionRetryGap)
	}
	h.retentions.Store(queueARN, known)
	return known
}

func mayBeNearItsEnd(m events.SQSMessage) bool {
	sent := sentAt(&m)
	age := time.Since(sent)
	return !sent.IsZero() && age < longestRetention && (age > youngAge || receives(&m) > 1)
}

func (h *Handler) readRetention(ctx context.Context, queueARN string) (time.Duration, error) {
	client, ok := h.cfg.Client.(interface {
		GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error)
	})
	if !ok {
		return 0, errors.New("Config.Client has no method GetQueueAttributes")
	}
	timeout := retentionTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/4)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	url, err := h.queueURL(ctx, queueARN)
	if err != nil {
		return 0, err
	}
	const name = types.QueueAttributeNameMessageRetentionPeriod
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{name}}, sqsapi.InRegionOf(url))
	if err != nil {
		return 0, err
	}
	seconds, err := strconv.Atoi(out.Attributes[string(name)])
	return time.Duration(seconds) * time.Second, err
}
