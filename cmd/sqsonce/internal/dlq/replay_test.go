package dlq

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/stream"
)

// addRecord dead-letters a record, in one part or two, and returns its messages.
func (f *fake) addRecord(offset int64, key, function string, parts int) (messages []*stored) {
	r := stream.NewKafkaRecord("ledger", 0, offset, 1, []byte(strings.Repeat("x", (parts-1)*250_000)))
	r.Key = []byte(key)
	group := ""
	if strings.HasSuffix(f.from, ".fifo") {
		group = key
	}
	for _, body := range stream.LetterBodies(&r) {
		messages = append(messages, f.add(body, group, noted(deadletter.Note{MessageID: r.ID, Source: r.Stream, Function: function})))
	}
	return messages
}

// A function answers that every record is done, unless reply says otherwise.
type function struct {
	got   []string // positions
	reply func(position string) (*lambda.InvokeOutput, error)
}

func answer(payload string) *lambda.InvokeOutput {
	return &lambda.InvokeOutput{Payload: []byte(payload)}
}

const done = `{"sqsonce_done":true,"outcome":"processed"}`

func (f *function) Invoke(_ context.Context, in *lambda.InvokeInput, _ ...func(*lambda.Options)) (*lambda.InvokeOutput, error) {
	var l stream.Letter
	if err := json.Unmarshal(in.Payload, &l); err != nil {
		return nil, err
	}
	f.got = append(f.got, l.Record.Position)
	if f.reply != nil {
		return f.reply(l.Record.Position)
	}
	return answer(done), nil
}

func TestReplayIsInStreamOrderAcrossReceives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, fn := newFake(""), &function{}
		var want []string
		for i := range 25 {
			f.addRecord(int64(24-i), "a", "fn", 1)
			want = append(want, strconv.Itoa(i))
		}
		f.redrive(t, RedriveConfig{Lambda: fn, DryRun: true})
		f.redrive(t, RedriveConfig{Lambda: fn, Limit: 3})
		equal(t, fn.got, want[:3])
		start := time.Now()
		f.redrive(t, RedriveConfig{Lambda: fn, Rate: 2})
		equal(t, fn.got, want)
		equal(t, time.Since(start).Truncate(time.Second), 10*time.Second)
		equal(t, len(f.dead)+len(f.arrived), 0)
	})
}

func TestOnlyAnAnswerOfDoneDeletesALetter(t *testing.T) {
	for want, out := range map[string]*lambda.InvokeOutput{
		"permanent: no stock":          answer(`{"sqsonce_done":false,"outcome":"rejected","reason":"permanent","error":"no stock"}`),
		"the function failed: crashed": {FunctionError: new("Unhandled"), Payload: []byte(`{"errorMessage":"crashed"}`)},
		"the function failed: Handled": {FunctionError: new("Handled"), Payload: []byte(done)},
		"not that of":                  answer(`{"batchItemFailures":[]}`),
		"answer is not":                answer(`null`),
		"a lambdastream.Handler":       answer(``),
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFake("")
			fn := &function{reply: func(position string) (*lambda.InvokeOutput, error) {
				if position == "1" {
					return out, nil
				}
				return answer(done), nil
			}}
			f.addRecord(2, "a", "fn", 1)
			f.addRecord(1, "a", "fn", 1)
			f.addRecord(3, "b", "fn", 1)
			equal(t, len(f.redrive(t, RedriveConfig{Lambda: fn, Limit: 1}).Moved), 0) // a failure counts
			report := f.redrive(t, RedriveConfig{Lambda: fn})
			equal(t, causes(report), []Cause{NotDone, Blocked})
			equal(t, strings.Contains(report.Left[0].Error, want), true)
			equal(t, fn.got, []string{"1", "1", "3"})
			equal(t, len(f.dead), 2)

			f.redrive(t, RedriveConfig{Lambda: fn, Filter: Filter{IDs: []string{"ledger-0/2/1"}}})
			equal(t, len(f.dead), 1)
		})
	}
}

func TestAFunctionOutOfReachIsTriedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("")
		fn := &function{reply: func(string) (*lambda.InvokeOutput, error) { return nil, errors.New("denied") }}
		f.addRecord(1, "a", "fn", 1)
		f.addRecord(2, "b", "fn", 1)
		equal(t, causes(f.redrive(t, RedriveConfig{Lambda: fn})), []Cause{NotDone, NotDone})
		equal(t, fn.got, []string{"1"})
		equal(t, len(f.dead), 2)
	})
}

func TestLettersStayHiddenThroughALongInvocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("")
		letter := f.addRecord(1, "a", "fn", 1)[0]
		hidden := false
		f.redrive(t, RedriveConfig{Lambda: &function{reply: func(string) (*lambda.InvokeOutput, error) {
			time.Sleep(10 * time.Minute)
			f.mu.Lock()
			defer f.mu.Unlock()
			hidden = letter.hidden()
			return answer(done), nil
		}}})
		equal(t, hidden, true)
	})
}

func TestPartsOfARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, fn := newFake(""), &function{}
		f.addRecord(1, "a", "fn", 2)
		f.addRecord(1, "a", "fn", 2) // sent twice
		f.addRecord(1, "a", "", 2)   // by another consumer
		f.addRecord(2, "b", "fn", 2)
		f.dead = f.dead[:len(f.dead)-1] // whose last part is lost
		f.addRecord(3, "b", "fn", 1)
		slices.Reverse(f.dead)

		got := causes(f.redrive(t, RedriveConfig{Lambda: fn}))
		equal(t, got, []Cause{NoFunction, Incomplete, Blocked})
		equal(t, fn.got, []string{"1"})
		equal(t, len(f.dead), 4)
	})
}

func TestFIFOReplayGoesPastTheHeadOfAGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, fn := newFake(".fifo"), &function{}
		var want []string
		for i := range 22 {
			parts := 1
			if i == 9 { // the first receive ends within it
				parts = 2
			}
			equal(t, len(f.addRecord(int64(i), "a", "fn", parts)), parts)
			want = append(want, strconv.Itoa(i))
		}
		f.addRecord(30, "a", "fn", 2)
		f.dead = f.dead[:len(f.dead)-1]
		equal(t, causes(f.redrive(t, RedriveConfig{Lambda: fn})), []Cause{Incomplete})
		equal(t, fn.got, want)
		equal(t, len(f.dead), 1)
	})
}

func TestAQueuesMessageCannotChooseAFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, fn := newFake(""), &function{}
		f.addRecord(1, "a", "fn", 1)[0].Attributes["DeadLetterQueueSourceArn"] = f.to
		equal(t, causes(f.redrive(t, RedriveConfig{Lambda: fn})), []Cause{NoFunction})

		rejected := deadletter.Note{MessageID: "m", Source: "arn:aws:sqs:us-east-1:1:source"}
		f.dead[0].MessageAttributes = noted(rejected)
		f.redrive(t, RedriveConfig{Lambda: fn})
		equal(t, len(f.arrived), 1)
		equal(t, len(fn.got), 0)
	})
}

func TestReplayKilledAtEveryStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for step := 1; ; step++ {
			f := newFake("")
			for i := range 3 {
				f.addRecord(int64(3-i), "a", "", 1)
			}
			want := []string{*f.dead[2].Body, *f.dead[1].Body, *f.dead[0].Body}
			f.dieAt = step
			cfg := RedriveConfig{From: f.from, ReplayQueue: f.to}
			if _, err := Redrive(t.Context(), f, cfg); err == nil {
				equal(t, step > 20, true)
				return
			}
			f.dieAt = 0
			time.Sleep(hideFor)
			f.redrive(t, cfg)
			equal(t, slices.Compact(f.bodies("")), want)
			equal(t, len(f.dead), 0)
		}
	})
}
