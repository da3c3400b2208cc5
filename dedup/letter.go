package dedup

import (
	"context"
	"errors"
	"fmt"
)

// deadLetter sends a rejected message to the dead-letter queue. The result is
// acknowledged only if the send is confirmed.
func (l *lane) deadLetter(j *job, result Result) Result {
	ctx := l.batch.wrapUpCtx
	j.publish(result)
	if l.batch.sendDeadLetter == nil || ctx.Err() != nil {
		return result
	}
	err := j.letter.sendOnce(ctx, func() error { return l.batch.sendDeadLetter(ctx, j.index, j.identify(result)) })
	if err != nil {
		result.Err = errors.Join(result.Err, fmt.Errorf("dead-lettering: %w", err))
		return result
	}
	result.DeadLettered = true
	j.publish(result)
	return result
}

// A sharedLetter is the one dead letter of a message that holds several events.
type sharedLetter struct {
	untaken chan struct{} // holds a token until an event takes on the send
	done    chan struct{} // closed once err is set
	err     error
}

func newSharedLetter() *sharedLetter {
	s := &sharedLetter{untaken: make(chan struct{}, 1), done: make(chan struct{})}
	s.untaken <- struct{}{}
	return s
}

// sendOnce calls send, unless another event has. s is nil for a message of one event.
func (s *sharedLetter) sendOnce(ctx context.Context, send func() error) error {
	if s == nil {
		return send()
	}
	select {
	case <-s.untaken:
		s.err = send()
		close(s.done)
	case <-s.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.err
}
