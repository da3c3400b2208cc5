package dlq

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/deadletter"
)

// HoldsSeveralEvents reports whether the consumer split the letter's message. The letter's
// reason and record id are then those of one event.
func (l Letter) HoldsSeveralEvents() bool {
	return strings.HasPrefix(l.Error, deadletter.SeveralEvents)
}

// isKeyedByPosition reports whether the letter shows that its events are told apart by their
// places. The first event's id has no position, so that shows only if it is the message's id.
func (l Letter) isKeyedByPosition() bool {
	endsInPosition := strings.HasSuffix(l.RecordID, "]")
	endsInMessageID := l.OriginalID != "" && strings.HasSuffix(l.RecordID, dedup.RecordID("", l.OriginalID))
	return l.HoldsSeveralEvents() && (endsInPosition || endsInMessageID)
}

// movesAnEvent reports whether a correction puts an element of the payload's outermost
// arrays in another's place.
func movesAnEvent(payload, correction []byte) bool {
	var before, after any
	return json.Unmarshal(payload, &before) == nil && json.Unmarshal(correction, &after) == nil && hasMoved(before, after)
}

func hasMoved(before, after any) bool {
	switch before := before.(type) {
	case map[string]any:
		members, _ := after.(map[string]any)
		for name, value := range before {
			if hasMoved(value, members[name]) {
				return true
			}
		}
	case []any:
		elements, _ := after.([]any)
		for i, element := range elements {
			isElement := func(old any) bool { return reflect.DeepEqual(old, element) }
			inPlace := i < len(before) && isElement(before[i])
			if !inPlace && slices.ContainsFunc(before, isElement) {
				return true
			}
		}
	}
	return false
}
