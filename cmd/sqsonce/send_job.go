package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// A file is sent and shown a page at a time, so that few of its messages are in memory at once.
const (
	pageMessages = 2000
	pageBytes    = 8 << 20
)

// A sendJob is a file's messages, and what became of them.
type sendJob struct {
	queue    string
	dryRun   bool
	messages iter.Seq2[int, msgfile.Outgoing]

	errs []error // for each message, why it was not confirmed
	sent int
}

// pages yields the messages a few at a time, with the index of the first.
func (j *sendJob) pages(yield func(int, []msgfile.Outgoing) bool) {
	var page []msgfile.Outgoing
	size := 0
	for i, m := range j.messages {
		page = append(page, m)
		size += m.Size()
		if len(page) < pageMessages && size < pageBytes && i+1 < len(j.errs) {
			continue
		}
		if !yield(i+1-len(page), page) {
			return
		}
		page, size = nil, 0
	}
}

// send extends the rules of [sqsapi.Send] from one page to the next: a FIFO group stops at its
// first failure, and everything stops when the queue itself fails.
func (j *sendJob) send(ctx context.Context, client sqsapi.Client, progress func(sent int)) {
	for i := range j.errs {
		j.errs[i] = sqsapi.ErrHeldBack
	}
	stoppedGroups := map[string]bool{}
	for first, page := range j.pages {
		var indexes []int
		var messages []sqsapi.Message
		for i, m := range page {
			if !stoppedGroups[m.Group] {
				indexes = append(indexes, first+i)
				messages = append(messages, m.Message)
			}
		}
		queueFailed := false
		for i, err := range sqsapi.Send(ctx, client, j.queue, messages, func(sent int) { progress(j.sent + sent) }) {
			j.errs[indexes[i]] = err
			switch {
			case err == nil:
				j.sent++
			case !errors.Is(err, sqsapi.ErrRefused) && !errors.Is(err, sqsapi.ErrHeldBack):
				queueFailed = true
			case sqsapi.IsFIFO(j.queue):
				stoppedGroups[messages[i].Group] = true
			}
		}
		if queueFailed {
			return
		}
	}
}

// failure returns nil if no message failed. Otherwise it wraps the first error that is a cause.
func (j *sendJob) failure() error {
	var cause error
	for _, err := range j.errs {
		if err != nil && (cause == nil || errors.Is(cause, sqsapi.ErrHeldBack)) {
			cause = err
		}
	}
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%d of %d messages were not confirmed: %w", len(j.errs)-j.sent, len(j.errs), cause)
}
