package records

import (
	"encoding/json"
	"fmt"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// Outbox returns the messages that a committed record has yet to send.
func (e Entry) Outbox() (messages []dedup.Outgoing, err error) {
	r, err := recorditem.Decode(e.item)
	if err != nil || json.Unmarshal([]byte(r.Outbox), &messages) != nil {
		return nil, fmt.Errorf("the outbox of %s is unreadable", e.ID)
	}
	return messages, nil
}
