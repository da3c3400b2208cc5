package sqsqueue

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/backoff"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

const (
	maxReceivers  = 8
	deleteTries   = 3
	deleteTimeout = 3 * time.Second
)

// A poller does for a Handler what Lambda's event source mapping would.
type poller struct {
	handler          *Handler
	cfg              PollConfig
	receiver, client PollClient
	arn              string

	slots   chan struct{} // holds one for each message in flight, or asked for
	batches sync.WaitGroup

	// trouble counts receives that failed, and batches that the store would not
	// serve, since the last sign of health. Receiving on through a store's outage
	// would use up every message's receives.
	trouble atomic.Int64
}

func (p *poller) run(ctx context.Context) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var receivers sync.WaitGroup
	for range min(maxReceivers, max(1, p.cfg.MaxInFlight/(2*sqsapi.MaxEntries))) {
		receivers.Go(func() {
			for ctx.Err() == nil {
				p.receive(ctx, work)
			}
		})
	}
	receivers.Wait()
	defer time.AfterFunc(p.cfg.Drain, cancel).Stop()
	p.batches.Wait()
}

// receive asks for as many messages as there is room for, and starts them.
func (p *poller) receive(ctx, work context.Context) {
	n := p.reserve(ctx)
	if n == 0 {
		return
	}
	before := p.trouble.Load()
	if before > 0 {
		backoff.Policy{Base: time.Second, Max: 30 * time.Second}.Wait(ctx, int(before), p.arn)
	}
	messages, err := sqsapi.Receive(ctx, p.receiver, p.cfg.QueueURL, n, p.cfg.Visibility, p.cfg.Wait)
	p.release(n - len(messages))
	if err != nil && ctx.Err() == nil {
		p.trouble.CompareAndSwap(before, before+1)
		p.handler.cfg.Logger.WarnContext(ctx, "cannot receive", "error", err)
	} else if err == nil && len(messages) == 0 {
		p.trouble.Store(0) // SQS answers, and has no backlog to spare
	}
	if len(messages) > 0 {
		p.batches.Go(func() {
			defer p.release(len(messages))
			p.process(work, messages, before)
		})
	}
}

// reserve waits for one slot, and takes up to a full batch of them.
func (p *poller) reserve(ctx context.Context) (n int) {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return 0
	}
	for n = 1; n < sqsapi.MaxEntries; n++ {
		select {
		case p.slots <- struct{}{}:
		default:
			return n
		}
	}
	return n
}

func (p *poller) release(n int) {
	for range n {
		<-p.slots
	}
}

// process runs one batch. Its context has no deadline, so the engine renews leases.
func (p *poller) process(ctx context.Context, received []types.Message, trouble int64) {
	messages := make([]events.SQSMessage, len(received))
	for i, m := range received {
		messages[i] = p.event(m)
	}
	stop := p.keepHidden(ctx, messages)
	kept := p.handler.process(ctx, messages)
	stop()

	var done []string
	for _, m := range messages {
		if !slices.ContainsFunc(kept, func(k retry) bool { return k.MessageId == m.MessageId }) {
			done = append(done, m.ReceiptHandle)
		}
	}
	if len(done) == 0 && slices.ContainsFunc(kept, func(k retry) bool { return k.result.Outcome == dedup.Unavailable }) {
		p.trouble.CompareAndSwap(trouble, trouble+1) // batches that fail together count once
	} else {
		p.trouble.Store(0)
	}
	p.delete(ctx, done)
	p.handler.delay(ctx, kept)
}

// keepHidden renews the messages' visibility until stop returns. If that fails
// they are delivered again, and their records keep the two deliveries apart.
func (p *poller) keepHidden(ctx context.Context, messages []events.SQSMessage) (stop func()) {
	hidings := make([]sqsapi.Hiding, len(messages))
	for i, m := range messages {
		hidings[i] = sqsapi.Hiding{Receipt: m.ReceiptHandle, For: p.cfg.Visibility}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	wg.Go(func() {
		for backoff.Sleep(ctx, p.cfg.Visibility/3) {
			if err := sqsapi.Hide(ctx, p.client, p.cfg.QueueURL, hidings); err != nil && ctx.Err() == nil {
				p.handler.cfg.Logger.WarnContext(ctx, "cannot renew visibility", "error", err)
			}
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// delete acknowledges messages. Those that it cannot will come back as duplicates.
func (p *poller) delete(ctx context.Context, receipts []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
	defer cancel()
	for try := 1; ; try++ {
		err := sqsapi.Delete(ctx, p.client, p.cfg.QueueURL, receipts)
		if err == nil {
			return
		}
		if try == deleteTries || !(backoff.Policy{Base: 100 * time.Millisecond, Max: time.Second}).Wait(ctx, try, p.arn) {
			p.handler.cfg.Logger.WarnContext(ctx, "cannot delete finished messages", "error", err)
			return
		}
	}
}

// event presents a message as Lambda would.
func (p *poller) event(m types.Message) events.SQSMessage {
	e := events.SQSMessage{
		MessageId: aws.ToString(m.MessageId), ReceiptHandle: aws.ToString(m.ReceiptHandle), Body: aws.ToString(m.Body),
		Attributes: m.Attributes, EventSourceARN: p.arn, MessageAttributes: map[string]events.SQSMessageAttribute{},
	}
	for name, a := range m.MessageAttributes {
		e.MessageAttributes[name] = events.SQSMessageAttribute{DataType: aws.ToString(a.DataType), StringValue: a.StringValue, BinaryValue: a.BinaryValue}
	}
	return e
}
