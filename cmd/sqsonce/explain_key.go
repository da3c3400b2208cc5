package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
	"github.com/sqsonce/sqsonce/dedup"
)

// A businessKey is the parts of a key as they were typed. A lone one may be a record id.
type businessKey []string

func (k businessKey) asID() (string, bool) { return k[0], len(k) == 1 && strings.Contains(k[0], "#") }

// suffix is how the key's record ids end.
func (k businessKey) suffix() string { return dedup.RecordID("", k...) }

// isIn reports whether a record's or step's id is the key's, under any name and kind.
func (k businessKey) isIn(id string) bool {
	if own, ok := k.asID(); ok && own == id {
		return true
	}
	return slices.Contains(k.idsLike(id), id)
}

// idsLike returns the ids that the key would have under another id's name, with and
// without what may be its kind.
func (k businessKey) idsLike(id string) []string {
	switch parts := strings.Split(id, "#"); len(parts) {
	case 1:
		return nil
	case 2:
		return []string{dedup.RecordID(parts[0], k...)}
	default:
		return []string{dedup.RecordID(parts[0], k...), dedup.RecordID(parts[0]+"#"+parts[1], k...)}
	}
}

// asMentioned returns what a payload would say of the key: of a record id, only its last part.
func (k businessKey) asMentioned(consumers []consumer) businessKey {
	if len(ownersOfID(consumers, k)) == 0 {
		return k
	}
	return businessKey{k[0][strings.LastIndex(k[0], "#")+1:]}
}

// isMentionedBy reports whether each part is a whole word in the letter's payload or
// partition key, so that o-1 is not found in o-17.
func (k businessKey) isMentionedBy(l dlq.Letter) bool {
	text := l.Payload
	if text == "" {
		text = string(l.Content())
	}
	if l.Record != nil {
		text += "\n" + string(l.Record.Key)
	}
	for _, part := range k {
		if part == "" || !strings.Contains(text, part) {
			return false
		}
		word, err := regexp.Compile(`(^|[^\pL\pN_-])` + regexp.QuoteMeta(part) + `($|[^\pL\pN_-])`)
		if err != nil || !word.MatchString(text) {
			return false
		}
	}
	return true
}
