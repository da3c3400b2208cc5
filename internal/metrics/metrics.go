// Package metrics counts a batch's results, and writes them as one line in
// CloudWatch's embedded metric format.
package metrics

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/logs"
)

// A Batch is what one line reports.
type Batch struct {
	Consumer    string // needs no escaping, as dedup.New allows only plain characters in it
	Results     []dedup.Result
	DeadLetters bool // the source was to send rejected messages to a dead-letter queue
	Took        time.Duration
}

// Each result counts under one of the first six metrics. The rest pick out some of
// them again.
var metrics = []struct {
	name   string
	counts func(*Batch, *dedup.Result) bool
}{
	{"Processed", outcome(dedup.Processed)},
	{"Duplicate", outcome(dedup.Duplicate)},
	{"Ignored", outcome(dedup.Ignored)},
	{"Failed", outcome(dedup.Failed)},
	{"Retried", retried},
	{"Rejected", outcome(dedup.Rejected)},

	{"DeadLettered", func(_ *Batch, r *dedup.Result) bool { return r.DeadLettered }},
	{"Conflicts", func(_ *Batch, r *dedup.Result) bool { return r.Reason == dedup.ReasonConflict }},
	{"Unrecorded", func(_ *Batch, r *dedup.Result) bool { return r.Unrecorded }},
	{"Deferred", outcome(dedup.Deferred)},
	{"Unavailable", storeUnavailable},
	{"BreakerOpen", cause(dedup.ErrOutage)},
	{"OutboxUnsent", cause(dedup.ErrOutboxUnsent)},
	{"DeadLetterFailed", deadLetterFailed},
}

func outcome(o dedup.Outcome) func(*Batch, *dedup.Result) bool {
	return func(_ *Batch, r *dedup.Result) bool { return r.Outcome == o }
}

// cause ignores the outcome, because a message that has expired still shows the trouble.
func cause(err error) func(*Batch, *dedup.Result) bool {
	return func(_ *Batch, r *dedup.Result) bool { return errors.Is(r.Err, err) }
}

func retried(_ *Batch, r *dedup.Result) bool {
	return !slices.Contains([]dedup.Outcome{dedup.Processed, dedup.Duplicate, dedup.Ignored, dedup.Failed, dedup.Rejected}, r.Outcome)
}

func storeUnavailable(_ *Batch, r *dedup.Result) bool {
	return r.Outcome == dedup.Unavailable && !errors.Is(r.Err, dedup.ErrOutboxUnsent)
}

func deadLetterFailed(b *Batch, r *dedup.Result) bool {
	return b.DeadLetters && r.Outcome == dedup.Rejected && !r.DeadLettered
}

// directive tells CloudWatch which of a line's fields are metrics.
var directive = func() string {
	var definitions []string
	for _, m := range metrics {
		definitions = append(definitions, `{"Name":"`+m.name+`","Unit":"Count"}`)
	}
	return `{"Namespace":"sqsonce","Dimensions":[["Consumer"]],"Metrics":[` + strings.Join(definitions, ",") + `]}`
}()

// Line returns the batch's line, with its newline. Write it in one call.
func (b *Batch) Line(now time.Time) []byte {
	line := make([]byte, 0, 2*len(directive))
	line = fmt.Appendf(line, `{"_aws":{"Timestamp":%d,"CloudWatchMetrics":[%s]},"Consumer":"%s"`, now.UnixMilli(), directive, b.Consumer)
	for _, m := range metrics {
		count := 0
		for i := range b.Results {
			if m.counts(b, &b.Results[i]) {
				count++
			}
		}
		line = fmt.Appendf(line, `,"%s":%d`, m.name, count)
	}
	level, asksForJSON := logs.LambdaLevel()
	if asksForJSON && logs.DropsInfo(level) {
		// The line takes the lowest level that Lambda keeps, or no alarm would see it.
		line = fmt.Appendf(line, `,"level":"%s","timestamp":"%s"`, level, now.UTC().Format(time.RFC3339Nano))
	}
	return fmt.Appendf(line, `,"Milliseconds":%d}`+"\n", b.Took.Milliseconds())
}
