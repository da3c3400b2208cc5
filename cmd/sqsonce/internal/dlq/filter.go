package dlq

import (
	"slices"
	"strings"
)

// A Filter selects the letters that meet all of its fields. The zero Filter selects all.
type Filter struct {
	Reasons  []string // any of these
	IDs      []string // any of these, as the letter's, the original's, the record's or the step's id
	Contains string   // in the body, the payload, the error, or a record's key
	Consumer string   // the name that starts its record id; one with none must be named by IDs

	letter string // its own id, and no other
}

func (f Filter) match(l Letter) bool {
	switch {
	case !f.matchAnyOwner(l):
		return false
	case f.Consumer == "":
		return true
	case l.RecordID == "":
		return len(f.IDs) > 0
	}
	return strings.HasPrefix(l.RecordID, f.Consumer+"#")
}

// lacksOwner reports whether only the lack of a record id keeps the letter from matching.
func (f Filter) lacksOwner(l Letter) bool {
	return l.RecordID == "" && !f.match(l) && f.matchAnyOwner(l)
}

func (f Filter) matchAnyOwner(l Letter) bool {
	return (f.letter == "" || f.letter == l.ID) &&
		(len(f.Reasons) == 0 || slices.Contains(f.Reasons, l.Reason)) &&
		(len(f.IDs) == 0 || slices.ContainsFunc(f.IDs, l.hasID)) &&
		(f.Contains == "" || strings.Contains(l.Error, f.Contains) || l.contains(f.Contains))
}

func (l Letter) hasID(id string) bool {
	return id != "" && slices.Contains(append([]string{l.ID, l.OriginalID, l.RecordID, l.StepID}, l.Parts...), id)
}

func (l Letter) contains(text string) bool {
	whole := l.Content()
	return strings.Contains(string(whole), text) || strings.Contains(string(Unwrapped(whole)), text) ||
		l.Record != nil && strings.Contains(string(l.Record.Key), text)
}
