//go:build unix

package kafkastream_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/stream"
)

// failing returns a handler that fails for good on its first try, fails in passing on
// the rest up to that many, and then succeeds.
func failing(times int64) handler {
	var tries atomic.Int64
	return func(context.Context, message) error {
		switch try := tries.Add(1); {
		case try == 1:
			return dedup.Permanent(errors.New("the first error"))
		case try <= times:
			return errors.New("a later error")
		}
		return nil
	}
}

func replay(r *rig) {
	r.send(0, "a1")
	r.start(failing(2))
	first := r.takeLetters(1)[0]
	r.awaitCommit(0, 1)
	r.redrive(first)
	second := r.takeLetters(1)[0]
	want(r, "the letter", *second.Body, *first.Body)
	want(r, "its error", noteOf(second).Error, "a later error")

	r.redrive(second, second)
	r.awaitReplays()
	want(r, "done", r.done.String(), "a1")
	want(r, "the dead letters", r.depth(r.cfg.DeadLetterURL), 0)
}

func largeRecord(r *rig) {
	body := strings.Repeat("0123456789", 110_000)
	r.send(0, body)
	handle := failing(1)
	r.start(handle)
	r.start(handle)
	parts := r.takeLetters(6)
	r.awaitCommit(0, 1)
	slices.Reverse(parts)
	r.redrive(parts[0])
	r.redrive(parts...)
	r.redrive(parts[1:]...)
	r.awaitReplays()
	want(r, "it was done once, whole", slices.Equal(r.done.all(), []string{body}), true)
	want(r, "the dead letters", r.depth(r.cfg.DeadLetterURL), 0)
}

func strays(r *rig) {
	r.cfg.Timeout = time.Second
	foreign := stream.NewKafkaRecord("another", 0, 0, 1, []byte("a"))
	large := stream.NewKafkaRecord(r.topic, 0, 0, 1, []byte(strings.Repeat("a", 250<<10)))
	causes := map[string]string{
		"hello":                          "not the dead letter",
		stream.LetterBodies(&foreign)[0]: `from "another"`,
		stream.LetterBodies(&large)[1]:   "2 parts",
	}
	for body := range causes {
		r.redrive(types.Message{Body: &body})
	}
	r.start(succeed)
	for _, m := range r.takeLetters(len(causes)) {
		if cause, known := causes[*m.Body]; !known || !strings.Contains(noteOf(m).Error, cause) {
			r.Errorf("%.50s came back with %q, want %q", *m.Body, noteOf(m).Error, cause)
		}
	}
	r.awaitReplays()
	want(r, "done", r.done.String(), "")
}

func replayWithoutDeadLetterQueue(r *rig) {
	r.cfg.DeadLetterURL += "-missing"
	record := stream.NewKafkaRecord(r.topic, 0, 0, 1, []byte("a"))
	r.redrive(types.Message{Body: new("hello")}, types.Message{Body: &stream.LetterBodies(&record)[0]})
	stop := r.start(failing(1))
	r.awaitLog("could not return a record")
	r.awaitLog("could not return a message")
	stop()
	want(r, "the messages that are kept", r.depth(r.cfg.ReplayURL), 2)
}
