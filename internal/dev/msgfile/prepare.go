package msgfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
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

// Prepare returns a file's messages as they are sent to a queue, or an error that names the first bad one.
//
// If neither a field nor a saved attribute gives a message an id, its id is made from
// a digest of the whole file and the message's position. Sending the same file again
// therefore gives the same ids, while equal lines, in one file or two, stay different
// messages.
func Prepare(messages []Message, queueURL string, labels Labels) ([]sqsapi.Message, error) {
	digest := sha256.New()
	enc := json.NewEncoder(digest)
	_ = enc.Encode(labels.IDSalt) // strings and bytes always encode
	for _, m := range messages {
		_ = enc.Encode([]any{m.Body, m.GroupID, m.Attributes})
	}
	stem := digest.Sum(nil)[:16]

	prepared := make([]sqsapi.Message, len(messages))
	firstUse := map[string]int{} // by deduplication id
	for i, m := range messages {
		p, err := labels.apply(m, queueURL, fmt.Sprintf("%x-%d", stem, i+1))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Origin, err)
		}
		if at, used := firstUse[p.DeduplicationID]; !used {
			firstUse[p.DeduplicationID] = i
		} else if p.DeduplicationID != "" && (p.Body != prepared[at].Body || p.Group != prepared[at].Group) {
			return nil, fmt.Errorf("%s: %s is another message with the deduplication id %q, so SQS would drop this one", m.Origin, messages[at].Origin, p.DeduplicationID)
		}
		prepared[i] = p
	}
	return prepared, nil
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
	_, hasID := p.Attributes[dedup.IDAttribute]
	switch {
	case p.DeduplicationID != "" && !sqsapi.ValidID(p.DeduplicationID):
		return p, fmt.Errorf("%.140q cannot be a deduplication id: SQS wants 1 to 128 ASCII letters, digits or punctuation marks", p.DeduplicationID)
	case !hasID && len(p.Attributes) == sqsapi.MaxAttributes:
		return p, fmt.Errorf("the message has %d attributes, which leaves no room for its id", sqsapi.MaxAttributes)
	}
	return p.Identify(queueURL, id)
}
