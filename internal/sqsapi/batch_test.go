package sqsapi_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

var errThrottled = errors.New("throttled")

// A faultyQueue fails each entry whose receipt is "stale", and each call that holds "throttled".
type faultyQueue struct{}

func (faultyQueue) DeleteMessageBatch(_ context.Context, in *sqs.DeleteMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error) {
	var out sqs.DeleteMessageBatchOutput
	for _, e := range in.Entries {
		switch *e.ReceiptHandle {
		case "throttled":
			return nil, errThrottled
		case "stale":
			out.Failed = append(out.Failed, types.BatchResultErrorEntry{Id: e.Id, Code: new("ReceiptHandleIsInvalid")})
		}
	}
	return &out, nil
}

// Callers pass over ErrEntries, so it must never stand in for a call that failed.
func TestAFailedCallOutranksFailedEntries(t *testing.T) {
	receipts := make([]string, 1000) // more calls than run at once, so the first ends before the last starts
	receipts[0], receipts[15] = "stale", "stale"
	err := sqsapi.Delete(t.Context(), faultyQueue{}, "q", receipts)
	if !errors.Is(err, sqsapi.ErrEntries) || !strings.Contains(err.Error(), "2 of 1000") {
		t.Errorf("with two stale receipts: %v", err)
	}

	receipts[999] = "throttled"
	err = sqsapi.Delete(t.Context(), faultyQueue{}, "q", receipts)
	if !errors.Is(err, errThrottled) || errors.Is(err, sqsapi.ErrEntries) {
		t.Errorf("with a throttled call too: %v", err)
	}
}
