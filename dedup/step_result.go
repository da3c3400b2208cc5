package dedup

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// replayStep returns the result that a completed step's record holds.
func replayStep[R any](step Step, record *Record) (R, error) {
	var value, zero R
	if err := json.Unmarshal([]byte(record.Data), &value); err != nil {
		return zero, newStepError(step, rejection(ReasonPermanent, ErrNoResult))
	}
	return value, nil
}

// complete records a step's success. If it cannot store the step's result, it
// completes the record without one, so that the step does not run again.
func (s *Steps) complete(ctx context.Context, lease lease, value any) {
	a := lease.attempt
	withResult := a.nextRecord(StatusCompleted)
	data, err := encodeStepResult(value)
	if err == nil {
		withResult.Data = data
		// Most of the lease is kept back for the second try, below.
		limit := min(detachedWriteTimeout, max(time.Second, lease.timeLeft()/3))
		err = catchPanic(func() error { return lease.end(ctx, withResult, limit) })
	}
	if err == nil {
		return
	}

	if err := lease.complete(ctx); err != nil {
		s.logger.ErrorContext(ctx, "step", "record_id", a.recordID, "unrecorded", true, "error", err)
	} else if a.lastSeen.Data != withResult.Data {
		// The store answers now, so the trouble may have been an outage and not the result.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachedWriteTimeout)
		defer cancel()
		_ = s.records.swap(call, a, withResult)
	}
	if !a.wrote(StatusCompleted) || a.lastSeen.Data == "" {
		s.logger.ErrorContext(ctx, "a step's result may not be stored", "record_id", a.recordID, "error", err)
	}
}

func encodeStepResult(value any) (string, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // escapes would make markup up to six times as long
	err := catchPanic(func() error {
		if err := encoder.Encode(value); err != nil {
			return redacted{err}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	data := bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
	if len(data) > maxStepResult {
		return "", fmt.Errorf("it has %d bytes; the limit is %d", len(data), maxStepResult)
	}
	return string(data), nil
}
