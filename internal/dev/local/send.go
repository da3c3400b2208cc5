package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// Send puts messages on the queue, in order. On a FIFO queue, those without a group share one, and each gets
// a deduplication id of its own: copies are there to reach the function, and SQS must not drop them.
func (r *Runner) Send(ctx context.Context, messages []msgfile.Message) error {
	outgoing := make([]sqsapi.Message, len(messages))
	for i, m := range messages {
		outgoing[i] = m.SQS()
		if r.cfg.FIFO {
			outgoing[i].Group = cmp.Or(m.GroupID, "default")
			outgoing[i].DeduplicationID = rand.Text()
		}
	}
	refused, err := sqsapi.SendInOrder(ctx, r.sqs, r.QueueURL, outgoing, r.stats.send)
	if errors.Is(err, sqsapi.ErrRefused) {
		return fmt.Errorf("%s: %w", messages[refused].Origin, err)
	}
	if err != nil {
		return fmt.Errorf("send messages: %w", err)
	}
	return nil
}
