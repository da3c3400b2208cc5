//go:build releases

package releases

import (
	"path"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/internal/deadletter"
)

// These tests have one release take up what the other left unfinished. The message is
// in an envelope, so that the current release's records have a kind.
var paid = message{body: eventBridge("1", "Paid", order)}

func (s *stack) expectDeadLetter(reason string) {
	s.t.Helper()
	letter := s.receive(s.deadLetters, 1)[0]
	note := deadletter.Parse(aws.ToString(letter.MessageAttributes[deadletter.Attribute].StringValue))
	if note.Reason != reason {
		s.t.Errorf("the dead letter's reason is %q, want %q", note.Reason, reason)
	}
}

func TestFailuresAddUp(t *testing.T) {
	bothWays(t, func(t *testing.T, writer, reader release) {
		s := newStack(t, "probe", false)
		s.provider.willAnswer(refuse, refuse, refuse, refuse, refuse)
		for _, r := range []release{writer, reader, writer, reader} {
			s.expect(r, paid, failed)
		}
		s.expect(writer, paid, rejected)
		s.expectDeadLetter("exhausted")
	})
}

func TestDoubtIsShared(t *testing.T) {
	bothWays(t, func(t *testing.T, writer, reader release) {
		s := newStack(t, "probe", false, "MODE=hold")
		s.provider.willAnswer(unclear)
		s.expect(writer, paid, failed)
		s.expect(reader, paid, rejected)
		s.expectDeadLetter("held")
		s.expect(reader, message{body: otherOrder}, conflict)
		s.provider.calls(1)
	})
}

func TestALeaseKeepsTheOtherReleaseOut(t *testing.T) {
	bothWays(t, func(t *testing.T, writer, reader release) {
		s := newStack(t, "probe", false)
		rival := make(chan error, 1)
		s.provider.duringNextCall(func() { rival <- s.deliver(reader, paid, retried) })
		s.expect(writer, paid, processed)
		s.provider.calls(1)
		if err := <-rival; err != nil {
			t.Fatalf("during the lease: %v", err)
		}
		s.expect(reader, paid, duplicate)
	})
}

func TestAnUnsentOutboxIsFinished(t *testing.T) {
	bothWays(t, func(t *testing.T, writer, reader release) {
		s := newStack(t, "probe", false, "MODE=outbox")
		outbox := s.source + "-outbox" // it does not exist yet
		s.env = append(s.env, "OUTBOX_URL="+outbox)
		s.expect(writer, paid, retried)

		_, err := sqs.NewFromConfig(s.aws).CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String(path.Base(outbox))})
		if err != nil {
			t.Fatal(err)
		}
		s.expect(reader, paid, duplicate)
		s.expect(writer, paid, duplicate)
		if got := aws.ToString(s.receive(outbox, 1)[0].Body); got != writer.name {
			t.Errorf("the message came from the %s release's handler, want the %s", got, writer.name)
		}
	})
}

func TestStepsAreReplayed(t *testing.T) {
	bothWays(t, func(t *testing.T, writer, reader release) {
		s := newStack(t, "probe", false, "MODE=steps")
		s.provider.willAnswer(accept, accept, refuse)
		s.expect(writer, paid, failed)
		s.expect(reader, paid, processed)
		if got, want := s.provider.calls(4)[3], writer.name+" "+writer.name; got != want {
			t.Errorf("the steps' results are %q, want %q", got, want)
		}
	})
}

func TestAStepKeepsItsIdempotencyKeyAndItsInput(t *testing.T) {
	bothWays(t, func(t *testing.T, writer, reader release) {
		s := newStack(t, "probe", false, "MODE=steps")
		s.provider.willAnswer(refuse, accept, refuse)
		s.expect(writer, paid, failed) // in the first step
		s.expect(reader, paid, failed) // in the second
		s.expect(writer, message{body: otherOrder}, conflict)
		s.expect(writer, paid, processed)
		if keys := s.provider.calls(5); keys[0] != keys[1] || keys[2] != keys[3] || keys[0] == keys[2] {
			t.Errorf("the idempotency keys are %q, want a pair for each step", keys[:4])
		}
	})
}

func TestTheFirstReleaseToleratesAMarkAndAFence(t *testing.T) {
	settle := func(t *testing.T) (s *stack, redelivery message) {
		s = newStack(t, "probe", true)
		s.provider.willAnswer(decline)
		s.expect(current, message{body: paid.body, id: "m"}, rejected)
		redelivery = message{body: paid.body, id: "m", receives: 2}
		s.expect(current, redelivery, rejected)
		s.provider.calls(1) // so the mark is there
		s.expectDeadLetter("permanent")
		return s, redelivery
	}
	t.Run("it runs a redrive", func(t *testing.T) {
		s, _ := settle(t)
		s.expect(first, paid, processed)
		s.expect(current, paid, duplicate)
	})
	t.Run("it runs a redelivery, as it always did, and the mark outlasts that", func(t *testing.T) {
		s, redelivery := settle(t)
		s.provider.willAnswer(refuse)
		s.expect(first, redelivery, failed)
		s.expect(current, redelivery, rejected)
		s.provider.calls(2)
	})
	t.Run("its own dead letter is redriven", func(t *testing.T) {
		s := newStack(t, "probe", true)
		s.provider.willAnswer(decline)
		s.expect(first, paid, rejected)
		s.expect(current, paid, processed)
	})
}
