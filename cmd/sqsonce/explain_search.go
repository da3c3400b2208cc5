package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
	"github.com/sqsonce/sqsonce/dedup"
)

// maxGuessedNames bounds the reads of ids that are guessed from other keys' dead letters.
const maxGuessedNames = 25

// A keySearch gathers what the tables and the dead-letter queues know of one key.
type keySearch struct {
	*target
	scan  recordScan
	limit uint

	key       businessKey
	consumers []consumer
	guesses   []string // ids that the key would have under the names that letters show
	explanation
}

func (s *keySearch) run(cmd *cobra.Command, args []string) (explanation, error) {
	ctx := cmd.Context()
	cfg, consumers, err := s.resolve(ctx)
	if err != nil {
		return explanation{}, err
	}
	s.key = args
	s.consumers = consumers
	s.explanation = explanation{Stories: []*story{}, Unseen: []string{}}
	var failures []error
	failed := func(what string, err error) {
		if err != nil {
			failures = append(failures, err)
			s.unseen("%s could not be read: %v.", what, err)
		}
	}
	for i, c := range consumers {
		if c.DLQURL != "" && slices.IndexFunc(consumers, func(o consumer) bool { return o.DLQURL == c.DLQURL }) == i {
			failed("Dead letters", s.readLetters(ctx, cfg, c))
		}
	}
	s.knowsDLQ = slices.ContainsFunc(consumers, func(c consumer) bool { return c.DLQURL != "" })
	if !s.knowsDLQ {
		s.unseen("No dead-letter queue is known, so no dead letters were read. Give --dlq.")
	}
	for _, p := range places(consumers) {
		failed("Records", s.readRecords(cmd, cfg, p))
	}
	s.knowsTable = len(places(consumers)) > 0
	if !s.knowsTable {
		s.unseen("No table is known, so no records were read. Give --table.")
	}
	if ctx.Err() != nil || !s.sawRecords && !s.sawLetters && len(failures) > 0 {
		return explanation{}, errors.Join(append(failures, ctx.Err())...)
	}
	s.Stories = withoutListedSteps(s.Stories)
	for _, st := range s.Stories {
		st.tell()
	}
	return s.explanation, nil
}

func (s *keySearch) unseen(format string, args ...any) {
	s.Unseen = append(s.Unseen, fmt.Sprintf(format, args...))
}

// wants reports whether a record may be that of the consumer that was asked for.
func (s *keySearch) wants(id string) bool {
	name, _, _ := strings.Cut(id, "#")
	return records.TypeOf(id) == records.Step || consumer{Name: s.consumer}.owns(name)
}

// ownerOf returns the consumer whose name starts the id, or else fallback.
func (s *keySearch) ownerOf(id string, fallback consumer) consumer {
	name, _, _ := strings.Cut(id, "#")
	if i := slices.IndexFunc(s.consumers, func(c consumer) bool { return c.owns(name) }); i >= 0 {
		return s.consumers[i]
	}
	return fallback
}

// storyOf returns the story of a record, and starts it if need be.
func (s *keySearch) storyOf(id string, owner consumer) *story {
	for _, st := range s.Stories {
		if id != "" && st.RecordID == id && st.owner.place == owner.place {
			return st
		}
	}
	st := &story{RecordID: id, owner: owner, Letters: []dlq.Letter{}}
	s.Stories = append(s.Stories, st)
	return st
}

func (s *keySearch) readLetters(ctx context.Context, cfg aws.Config, c consumer) error {
	listing, err := dlq.List(ctx, sqs.NewFromConfig(cfg), dlq.ListConfig{Queue: c.DLQURL, Limit: int(s.limit)})
	if err != nil {
		return err
	}
	s.sawLetters = true
	mentioned := s.key.asMentioned(s.consumers)
	mentions := 0
	for _, l := range listing.Letters() {
		owner := s.ownerOf(l.RecordID, c)
		if owner.DLQURL != c.DLQURL {
			owner = c
		}
		switch {
		case l.RecordID != "" && s.stack == "" && !s.wants(l.RecordID):
			if s.key.isIn(l.RecordID) {
				s.unseen("Dead letter %s has this key under another name, %s, as a route with a Name of its own would. Give that name as --consumer.", l.ID, l.RecordID)
			}
		case s.key.isIn(l.RecordID), s.key.isIn(l.StepID), l.RecordID == "" && mentioned.isMentionedBy(l):
			st := s.storyOf(l.RecordID, owner)
			st.Letters = append(st.Letters, l)
			st.Likely = l.RecordID == "" && !s.key.isIn(l.StepID)
		case l.HoldsSeveralEvents() && mentioned.isMentionedBy(l):
			s.sharedLetters = append(s.sharedLetters, l)
		case mentioned.isMentionedBy(l):
			mentions++
		}
		for _, id := range s.key.idsLike(l.RecordID) {
			if s.wants(id) && len(s.guesses) < maxGuessedNames && !slices.Contains(s.guesses, id) {
				s.guesses = append(s.guesses, id)
			}
		}
	}
	if mentions > 0 {
		s.unseen("%d dead letters under other keys mention this one. dlq list --contains shows them.", mentions)
	}
	if !listing.Complete {
		s.lettersUnread = true
		s.unseen("%d of about %d messages in %s were read. %s", listing.Seen, listing.Depth, c.DLQURL, strings.Join(listing.Caveats, " "))
	}
	return nil
}

func (s *keySearch) readRecords(cmd *cobra.Command, cfg aws.Config, p place) error {
	ctx := cmd.Context()
	users := slices.DeleteFunc(slices.Clone(s.consumers), func(c consumer) bool { return c.place != p })
	tables, err := openTables(ctx, cfg, users)
	if err != nil {
		return err
	}
	ids := slices.Clone(s.guesses)
	if id, ok := s.key.asID(); ok {
		ids = append(ids, id)
	}
	for _, c := range users {
		if c.Name != "" {
			ids = append(ids, dedup.RecordID(c.Name, s.key...))
		}
	}
	for _, st := range s.Stories {
		if st.RecordID != "" && st.owner.place == p {
			ids = append(ids, st.RecordID)
		}
	}
	if err := s.get(ctx, tables[0], ids, users[0]); err != nil {
		return err
	}
	gotAny := len(ids) > 0
	s.sawRecords = s.sawRecords || gotAny
	if s.hasEvery(users) {
		return nil
	}
	ids, coverage, err := s.key.scanFor(ctx, tables[0], int(s.scan.maxItems))
	if err != nil && !gotAny {
		return err
	}
	s.sawRecords = true
	if err != nil {
		s.unseen("The table could not be searched for the key under other names or kinds: %v.", err)
	} else if !coverage.Complete {
		s.unseen("The search of table %s was cut short after %d items. Raise --max-scan, or give a record id.", p.Table, coverage.Scanned)
	}
	if len(ids) == 0 {
		s.questionTable(ctx, tables[0])
	}
	return s.get(ctx, tables[0], slices.DeleteFunc(ids, func(id string) bool { return !s.wants(id) }), users[0])
}

// hasEvery reports whether a scan could add nothing: the record that was named is
// stored, or each consumer has its own.
func (s *keySearch) hasEvery(consumers []consumer) bool {
	stored := func(id string) bool {
		return slices.ContainsFunc(s.Stories, func(st *story) bool { return st.RecordID == id && st.state() != dedup.StateAbsent })
	}
	if id, ok := s.key.asID(); ok && stored(id) {
		return true
	}
	return !slices.ContainsFunc(consumers, func(c consumer) bool { return !stored(dedup.RecordID(c.Name, s.key...)) })
}

// get adds the records that are stored, or that a dead letter names, to their stories.
func (s *keySearch) get(ctx context.Context, table *records.Table, ids []string, user consumer) error {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		e, err := table.GetWithSteps(ctx, id)
		if err != nil {
			return err
		}
		if e.Status == "" && e.State == dedup.StateAbsent && !slices.ContainsFunc(s.Stories, func(st *story) bool { return st.RecordID == id }) {
			continue
		}
		owner := s.ownerOf(id, user)
		if owner.place != user.place {
			owner = user
		}
		st := s.storyOf(id, owner)
		st.Record = &e
		st.unlisted = nil
		for _, l := range st.Letters {
			if l.StepID != "" && !slices.ContainsFunc(st.steps(), func(step records.Entry) bool { return step.ID == l.StepID }) {
				step, err := table.Get(ctx, l.StepID)
				if err != nil {
					return err
				}
				st.unlisted = append(st.unlisted, step)
			}
		}
	}
	return nil
}
