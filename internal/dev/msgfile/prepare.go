package msgfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"strconv"
	"strings"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// Labels says where messages get their ids and groups. Fields are paths, as in [Message.Field].
type Labels struct {
	IDField            string
	IDSalt             string // changes the ids that are made up
	Group, GroupField  string
	DeduplicationField string
}

// An Outgoing is a message as it is sent to a queue.
type Outgoing struct {
	sqsapi.Message
	Origin string
}

// ErrNoGroup means that neither the file nor the labels gave a message the group that its queue needs.
var ErrNoGroup = errors.New("a message for a FIFO queue needs a group")

// Prepare returns the messages as they are sent to a queue, each with its index, or an error
// that names the first bad one. The sequence can be ranged over more than once.
//
// If neither a field nor a saved attribute gives a message an id, its id is made from
// a digest of the whole file and the message's position. Sending the same file again
// therefore gives the same ids, while equal lines, in one file or two, stay different
// messages.
func (f *File) Prepare(queueURL string, labels Labels) (iter.Seq2[int, Outgoing], error) {
	stem := f.digest(labels.IDSalt)
	label := func(yield func(Outgoing, error) bool) {
		n := 0
		for m := range f.All() {
			n++
			p, err := labels.apply(m, queueURL, stem+"-"+strconv.Itoa(n))
			if !yield(Outgoing{p, m.Origin}, err) {
				return
			}
		}
	}
	for m, err := range label {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Origin, err)
		}
	}
	all := func(yield func(int, Outgoing) bool) {
		i := 0
		for m := range label { // the pass above met no error
			if !yield(i, m) {
				return
			}
			i++
		}
	}
	// A deduplication id that is made up covers the body and the group, so it cannot clash.
	if labels.DeduplicationField != "" {
		if err := checkDeduplicationIDs(all); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (f *File) digest(salt string) string {
	digest := sha256.New()
	enc := json.NewEncoder(digest)
	_ = enc.Encode(salt) // strings and bytes always encode
	for m := range f.All() {
		_ = enc.Encode([]any{m.Body, m.GroupID, m.Attributes})
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

// checkDeduplicationIDs refuses two different messages with one deduplication id. To save
// memory it keeps only hashes, and goes back to the messages when two of those clash.
func checkDeduplicationIDs(all iter.Seq2[int, Outgoing]) error {
	seed := maphash.MakeSeed()
	content := func(m Outgoing) [2]string { return [2]string{m.Group, m.Body} }
	contents := map[uint64]uint64{}
	for _, m := range all {
		id, sum := maphash.String(seed, m.DeduplicationID), maphash.Comparable(seed, content(m))
		if first, used := contents[id]; !used || first == sum {
			contents[id] = sum
			continue
		}
		for _, other := range all {
			if other.DeduplicationID == m.DeduplicationID && content(other) != content(m) {
				return fmt.Errorf("%s: %s is another message with the deduplication id %q, so SQS would drop this one", m.Origin, other.Origin, m.DeduplicationID)
			}
		}
	}
	return nil
}

func (l Labels) apply(m Message, queueURL, madeUpID string) (sqsapi.Message, error) {
	p := m.SQS()
	id := cmp.Or(m.Attributes[dedup.IDAttribute].StringValue, madeUpID)
	p.Group = cmp.Or(l.Group, p.Group)
	for _, f := range []struct {
		path string
		into *string
	}{{l.IDField, &id}, {l.GroupField, &p.Group}, {l.DeduplicationField, &p.DeduplicationID}} {
		if f.path == "" {
			continue
		}
		value, err := m.Field(f.path)
		if err != nil {
			return p, err
		}
		if strings.TrimSpace(value) == "" {
			return p, fmt.Errorf("field %q is blank", f.path)
		}
		*f.into = value
	}
	fifo := sqsapi.IsFIFO(queueURL)
	if fifo && m.letterID != "" && p.DeduplicationID == "" {
		// SQS may still remember the deduplication id under which the letter was first sent.
		p.DeduplicationID = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{m.letterID, id, p.Group, p.Body})))
	}
	_, hasID := p.Attributes[dedup.IDAttribute]
	switch {
	case fifo && p.Group == "":
		return p, ErrNoGroup
	case p.DeduplicationID != "" && !sqsapi.ValidID(p.DeduplicationID):
		return p, fmt.Errorf("%.140q cannot be a deduplication id: SQS wants 1 to 128 ASCII letters, digits or punctuation marks", p.DeduplicationID)
	case !hasID && len(p.Attributes) == sqsapi.MaxAttributes:
		return p, fmt.Errorf("the message has %d attributes, which leaves no room for its id", sqsapi.MaxAttributes)
	}
	return p.Identify(queueURL, id)
}
