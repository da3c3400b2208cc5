package sqsqueue

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/envelope"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// A retry is a message that stays in its queue, with the result that keeps it there.
type retry struct {
	*events.SQSMessage
	result        dedup.Result
	giveUpAt      time.Time // see dedup.Delivery
	batchAdvanced bool      // some message of its batch was acknowledged, or had its turn and failed
}

// process runs messages through the consumer, and returns those to keep.
func (h *Handler) process(ctx context.Context, messages []events.SQSMessage) []retry {
	start := time.Now()
	batch := h.newBatch(ctx, messages)
	batch.Began = start
	var eventResults []dedup.Result
	batch.OnEvent = func(r dedup.Result) { eventResults = append(eventResults, r) }

	results := h.consumer.Process(ctx, batch)
	h.writeMetrics(eventResults, time.Since(start))

	advanced := slices.ContainsFunc(eventResults, hadItsTurn)
	advanced = advanced || slices.ContainsFunc(results, dedup.Result.Ack)
	var kept []retry
	for i, r := range results {
		if !r.Ack() {
			kept = append(kept, retry{&messages[i], r, batch.Deliveries[i].GiveUpAt, advanced})
		}
	}
	return kept
}

// hadItsTurn reports whether an event's result shows that its batch has advanced.
func hadItsTurn(r dedup.Result) bool {
	return r.Outcome == dedup.Processed || r.DeadLettered || r.Outcome == dedup.Failed
}

// newBatch presents messages to the consumer.
func (h *Handler) newBatch(ctx context.Context, messages []events.SQSMessage) dedup.Batch {
	queue := messages[0].EventSourceARN
	batch := dedup.Batch{Ordered: sqsapi.IsFIFO(queue), Deliveries: make([]dedup.Delivery, len(messages))}
	retention := h.retentionFor(ctx, messages)
	// Some emulators omit group ids. One lane then keeps every group's order.
	oneLane := batch.Ordered && slices.ContainsFunc(messages, func(m events.SQSMessage) bool { return group(&m) == "" })
	for i := range messages {
		d := delivery(&messages[i])
		d.GiveUpAt = retention.giveUpAt(d.SentAt)
		if oneLane {
			d.Group = ""
		}
		batch.Deliveries[i] = d
	}
	if !h.cfg.KeepEnvelopes {
		batch.Open = envelope.Open
	}
	if h.cfg.DeadLetterURL != "" {
		batch.DeadLetter = h.deadLetterer(messages)
	}
	return batch
}

func delivery(m *events.SQSMessage) dedup.Delivery {
	d := dedup.Delivery{
		ID: m.MessageId, OriginalID: earlierNote(m).MessageID, Payload: []byte(m.Body),
		Group: group(m), Receives: receives(m), SentAt: sentAt(m), DeduplicationID: deduplicationID(m),
		Queue: m.EventSourceARN, TraceHeader: m.Attributes[sqsapi.TraceAttribute],
	}
	if sqsapi.IsFIFO(m.EventSourceARN) {
		// A redrive changes the message's id. Some emulators keep that, so its time and
		// sequence number count too. A redrive policy keeps the id, but changes the queue.
		d.ArrivalID = strings.Join([]string{m.EventSourceARN, m.MessageId, m.Attributes["SentTimestamp"], m.Attributes["SequenceNumber"]}, " ")
	}
	if len(m.MessageAttributes) > 0 {
		d.Attributes = make(map[string]string, len(m.MessageAttributes))
	}
	for name, a := range m.MessageAttributes {
		if name == deadletter.Attribute {
			// Hidden from the handler, which might forward it to a message that is not this one.
			continue
		}
		sent := aws.ToString(a.StringValue)
		text := envelope.AttributeText(a.DataType, sent)
		if envelope.IsBinary(a.DataType) {
			text = string(a.BinaryValue)
		}
		d.Attributes[name] = text
		if text != sent {
			d.Respelt = append(d.Respelt, name)
		}
	}
	return d
}

func group(m *events.SQSMessage) string { return m.Attributes["MessageGroupId"] }

func sentAt(m *events.SQSMessage) time.Time {
	ms, err := strconv.ParseInt(m.Attributes["SentTimestamp"], 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// deduplicationID returns the id that the producer gave a FIFO message. A redriven
// message is sent under a new one, and has the producer's in its note.
func deduplicationID(m *events.SQSMessage) string {
	if note := earlierNote(m); note.MessageID != "" {
		return note.DeduplicationID
	}
	return m.Attributes["MessageDeduplicationId"]
}

func receives(m *events.SQSMessage) int {
	n, _ := strconv.Atoi(m.Attributes["ApproximateReceiveCount"])
	return max(n, 1)
}
