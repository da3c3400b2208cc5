package sqsqueue

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/backoff"
	"github.com/sqsonce/sqsonce/internal/redelivery"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

const delayTimeout = 2 * time.Second

// retryDelay is how long a message should stay hidden. Zero leaves it to the
// queue's visibility timeout.
func (h *Handler) retryDelay(k retry) time.Duration {
	r := k.result
	byFailures := backoff.Policy{Base: h.cfg.RetryDelay, Max: h.cfg.MaxRetryDelay}
	var delay time.Duration
	switch {
	case r.Outcome == dedup.Interrupted:
		return 0 // its handler may still be running
	case r.Outcome == dedup.Rejected && h.cfg.DeadLetterURL == "":
		return time.Second // each receive brings it nearer to the redrive policy's limit
	case r.Outcome == dedup.Unstarted && k.batchAdvanced:
		return time.Second // there was just no time for it
	case r.Outcome == dedup.Failed:
		delay = byFailures.Delay(r.Failures, k.MessageId)
	case r.Outcome == dedup.Deferred:
		delay = redelivery.Deferred(h.cfg.MaxRetryDelay).Delay(receives(k.SQSMessage), k.MessageId)
	default:
		delay = byFailures.Delay(receives(k.SQSMessage), k.MessageId)
	}
	delay = min(max(delay, r.RetryAfter), maxVisibility)
	if !k.giveUpAt.IsZero() && time.Now().Before(k.giveUpAt) {
		// It must come back in time to be dead-lettered.
		delay = min(delay, max(time.Until(k.giveUpAt), time.Second))
	}
	return delay
}

// hidings says when each kept message is to come back. kept is in the order of its batch.
func (h *Handler) hidings(kept []retry) []sqsapi.Hiding {
	var entries []sqsapi.Hiding
	heads := map[string]time.Duration{}
	for _, k := range kept {
		d := h.retryDelay(k)
		if sqsapi.IsFIFO(k.EventSourceARN) {
			// A group stays blocked until all of it is visible, so its head sets the pace.
			if head, ok := heads[group(k.SQSMessage)]; ok {
				d = head
			}
			heads[group(k.SQSMessage)] = d
		}
		if d > 0 {
			entries = append(entries, sqsapi.Hiding{Receipt: k.ReceiptHandle, For: d})
		}
	}
	return entries
}

// delay sets when each kept message comes back. If that fails, it comes back
// after the queue's visibility timeout, so nothing here may put the response at risk.
func (h *Handler) delay(ctx context.Context, kept []retry) {
	entries := h.hidings(kept)
	if len(entries) == 0 {
		return
	}
	timeout := delayTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	url, err := h.queueURL(ctx, kept[0].EventSourceARN)
	if err == nil {
		err = sqsapi.Hide(ctx, h.cfg.Client, url, entries)
	}
	if err != nil {
		h.cfg.Logger.WarnContext(ctx, "retries will wait for the queue's visibility timeout", "queue", kept[0].EventSourceARN, "error", err)
	}
}

// queueURL asks SQS, since the URL's form differs between partitions and emulators.
func (h *Handler) queueURL(ctx context.Context, queueARN string) (string, error) {
	if url, ok := h.urls.Load(queueARN); ok {
		return url.(string), nil
	}
	a, err := arn.Parse(queueARN)
	if err != nil {
		return "", err
	}
	out, err := h.cfg.Client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &a.Resource, QueueOwnerAWSAccountId: &a.AccountID}, sqsapi.InRegionOf(queueARN))
	if err != nil {
		return "", err
	}
	h.urls.Store(queueARN, aws.ToString(out.QueueUrl))
	return aws.ToString(out.QueueUrl), nil
}
