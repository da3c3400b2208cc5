// Package dlqtest has a dead-letter queue in memory, for testing a stream consumer. It is
// apart from deduptest so that deduptest needs no AWS SDK.
package dlqtest

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
)

// URL is a Config.DeadLetterURL, to go with a [Queue].
const URL = "https://sqs.invalid/000000000000/dead-letters"

// A Queue is a stream's Config.Client that keeps dead letters in memory. The
// zero value is ready to use.
type Queue struct {
	mu      sync.Mutex
	letters []Letter
}

// A Letter is a message in a [Queue].
type Letter struct {
	Reason dedup.Reason
	Error  string

	// Body holds the whole record, unless that is too large for one message. To replay
	// the record, invoke the handler with it.
	Body string
}

// SendMessage keeps a dead letter.
func (q *Queue) SendMessage(_ context.Context, in *sqs.SendMessageInput, _ ...func(*sqs.Options)) (*sqs.SendMessageOutput, error) {
	note := deadletter.Parse(aws.ToString(in.MessageAttributes[deadletter.Attribute].StringValue))
	q.mu.Lock()
	defer q.mu.Unlock()
	q.letters = append(q.letters, Letter{Reason: dedup.Reason(note.Reason), Error: note.Error, Body: aws.ToString(in.MessageBody)})
	return &sqs.SendMessageOutput{}, nil
}

// Letters returns the dead letters so far, oldest first.
func (q *Queue) Letters() []Letter {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.letters)
}
