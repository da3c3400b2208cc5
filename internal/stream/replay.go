package stream

import (
	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/text"
)

// A ReplayAnswer is what a function returns when it is invoked with a [Letter] that holds a record.
type ReplayAnswer struct {
	// Done means that the letter may be deleted.
	Done    bool          `json:"sqsonce_done"`
	Outcome dedup.Outcome `json:"outcome"`
	Reason  dedup.Reason  `json:"reason,omitempty"`
	Error   string        `json:"error,omitempty"`
}

// AnswerFor returns the answer that reports a replay's result.
func AnswerFor(result dedup.Result) ReplayAnswer {
	answer := ReplayAnswer{Done: result.Ack(), Outcome: result.Outcome, Reason: result.Reason}
	if result.Err != nil {
		answer.Error = text.Clip(result.Err.Error(), 512)
	}
	return answer
}
