package deduptest

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
)

// DeadLetterURL is a queue's URL for a stream's Config, to go with a [DeadLetterQueue].
const DeadLetterURL = "https://sqs.invalid/000000000000/dead-letters"

// A DeadLetterQueue is a stream's Config.Client that keeps dead letters in memory. The
// zero value is ready to use.
type DeadLetterQueue struct {
	mu      sync.Mutex
	letters []DeadLetter
}

// A DeadLetter is a message in a [DeadLetterQueue].
type DeadLetter struct {
	Reason dedup.Reason
	Error  string

	// Body holds the whole record, unless that is too large for one message. To replay
	// the record, invoke the handler with it.
	Body string
}

// SendMessage keeps a dead letter.
func (q *DeadLetterQueue) SendMessage(_ context.Context, in *sqs.SendMessageInput, _ ...func(*sqs.Options)) (*sqs.SendMessageOutput, error) {
	note := deadletter.Parse(aws.ToString(in.MessageAttributes[deadletter.Attribute].StringValue))
	q.mu.Lock()
	defer q.mu.Unlock()
	q.letters = append(q.letters, DeadLetter{Reason: dedup.Reason(note.Reason), Error: note.Error, Body: aws.ToString(in.MessageBody)})
	return &sqs.SendMessageOutput{}, nil
}

// Letters returns the dead letters so far, oldest first.
func (q *DeadLetterQueue) Letters() []DeadLetter {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.letters)
}
