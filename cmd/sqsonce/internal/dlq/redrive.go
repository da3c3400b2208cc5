package dlq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// MinRate is the lowest rate: a longer pause would let held letters become visible.
const MinRate = 0.1

// RedriveConfig says what to move, and where.
type RedriveConfig struct {
	From, To   string // the URLs of the dead-letter queue and the destination
	Filter     Filter
	Limit      int     // the most letters to move; 0 for no limit
	Rate       float64 // letters a second, at least MinRate; 0 for no limit
	DryRun     bool
	AllowNewID bool                  // move letters that have no room for their first id
	AnySource  bool                  // move letters that came from a queue other than To
	Progress   func(moved, seen int) // may be nil
}

// A Cause is why a letter was left in the dead-letter queue.
type Cause string

// The causes.
const (
	Filtered    Cause = "filtered"     // it does not match
	Recent      Cause = "recent"       // it arrived during the redrive, perhaps by failing again
	OtherSource Cause = "other-source" // see AnySource
	NoRoom      Cause = "no-room"      // see AllowNewID
	Blocked     Cause = "blocked"      // an earlier letter of its FIFO group was left
	NotSent     Cause = "not-sent"     // SQS did not confirm the send
)

// A Move is what became of one letter.
type Move struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
	Cause  Cause  `json:"cause,omitempty"`
	Error  string `json:"error,omitempty"`
}

// A Report is what a redrive did, or in a dry run would do.
type Report struct {
	From   string `json:"from"`
	To     string `json:"to"`
	DryRun bool   `json:"dry_run"`
	Coverage
	Moved []Move `json:"moved"`
	Left  []Move `json:"left"`
}

// Redrive moves letters to a queue. It deletes one only after SQS has confirmed its copy,
// so an interruption can repeat a message but cannot lose one. The Report holds even with an error.
func Redrive(ctx context.Context, client Client, cfg RedriveConfig) (Report, error) {
	r := redrive{cfg: cfg, blocked: map[string]bool{}}
	r.report = Report{From: cfg.From, To: cfg.To, DryRun: cfg.DryRun, Moved: []Move{}, Left: []Move{}}
	var err error
	r.scan, err = openScan(ctx, client, cfg.From)
	if err != nil {
		return r.report, err
	}
	r.to, err = describe(ctx, client, cfg.To)
	if err != nil {
		return r.report, err
	}
	switch from := r.scan.queue; {
	case from.arn == r.to.arn:
		return r.report, fmt.Errorf("%s is both the dead-letter queue and the destination", cfg.To)
	case from.fifo != r.to.fifo:
		return r.report, fmt.Errorf("%s and %s must both be FIFO queues, or neither", cfg.From, cfg.To)
	}

	stopped := ""
	err = r.run(ctx)
	if err != nil {
		stopped = "Stopped early."
	} else if r.atLimit(0) {
		stopped = fmt.Sprintf("Stopped at the limit of %d.", cfg.Limit)
	}
	r.report.Coverage = r.scan.coverage(stopped)
	return r.report, errors.Join(err, r.scan.close(ctx))
}

type redrive struct {
	cfg     RedriveConfig
	scan    *scan
	to      queueInfo
	blocked map[string]bool // FIFO groups in which a letter was left
	due     time.Time       // when the rate allows the next send
	report  Report
}

func (r *redrive) run(ctx context.Context) error {
	size := sqsapi.MaxEntries
	if r.cfg.Rate > 0 {
		size = int(max(1, min(sqsapi.MaxEntries, r.cfg.Rate)))
	}
	for !r.atLimit(0) {
		letters, err := r.scan.next(ctx, sqsapi.MaxEntries)
		if err != nil || len(letters) == 0 {
			return err
		}
		for len(letters) > 0 && !r.atLimit(0) {
			var batch []Letter
			for ; len(letters) > 0 && len(batch) < size && !r.atLimit(len(batch)); letters = letters[1:] {
				if cause := r.objection(letters[0]); cause != "" {
					r.leave(letters[0], cause, "")
				} else {
					batch = append(batch, letters[0])
				}
			}
			if err := r.move(ctx, batch); err != nil {
				return err
			}
			if r.cfg.Progress != nil {
				r.cfg.Progress(len(r.report.Moved), len(r.scan.seen))
			}
		}
	}
	return nil
}

func (r *redrive) atLimit(pending int) bool {
	return r.cfg.Limit > 0 && len(r.report.Moved)+pending >= r.cfg.Limit
}

// objection returns why a letter must stay, or "".
func (r *redrive) objection(l Letter) Cause {
	switch _, keepsID := l.outgoing(r.to); {
	case !r.cfg.Filter.match(l):
		return Filtered
	case l.Sent.After(r.scan.queue.asOf):
		return Recent
	case l.Source != "" && l.Source != r.to.arn && !r.cfg.AnySource:
		return OtherSource
	case !keepsID && !r.cfg.AllowNewID:
		return NoRoom
	case r.blocked[l.Group]:
		return Blocked
	}
	return ""
}

func (r *redrive) leave(l Letter, cause Cause, detail string) {
	r.report.Left = append(r.report.Left, Move{l.ID, l.Reason, cause, detail})
	if r.to.fifo {
		r.blocked[l.Group] = true
	}
}

func (r *redrive) move(ctx context.Context, batch []Letter) error {
	errs := make([]error, len(batch))
	if len(batch) > 0 && !r.cfg.DryRun {
		if err := r.pace(ctx, len(batch)); err != nil {
			return err
		}
		messages := make([]sqsapi.Message, len(batch))
		for i, l := range batch {
			messages[i], _ = l.outgoing(r.to)
		}
		call, cancel := uninterrupted(ctx)
		defer cancel()
		errs = sqsapi.Send(call, r.scan.client, r.to.url, messages, nil)
	}

	var sent []Letter
	var fatal error
	for i, l := range batch {
		switch err := errs[i]; {
		case err == nil:
			sent = append(sent, l)
			r.report.Moved = append(r.report.Moved, Move{ID: l.ID, Reason: l.Reason})
		case errors.Is(err, sqsapi.ErrHeldBack):
			r.leave(l, Blocked, "")
		default:
			r.leave(l, NotSent, err.Error())
			if !errors.Is(err, sqsapi.ErrRefused) { // the next letter would fare no better
				fatal = fmt.Errorf("send to %s: %w", r.to.url, err)
			}
		}
	}
	if r.cfg.DryRun {
		return nil
	}
	if err := r.scan.delete(ctx, sent); err != nil {
		return errors.Join(fatal, fmt.Errorf("messages were sent but may still be in %s, so the next redrive may send them again: %w", r.cfg.From, err))
	}
	return fatal
}

// pace waits until the rate allows a send of n letters.
func (r *redrive) pace(ctx context.Context, n int) error {
	if r.cfg.Rate > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(r.due)):
		}
		r.due = time.Now().Add(time.Duration(float64(n) / r.cfg.Rate * float64(time.Second)))
	}
	return r.scan.renew(ctx)
}
