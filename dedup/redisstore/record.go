package redisstore

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/recordextra"
)

// stored is record format 1, as JSON. The optional fields follow in the same object.
type stored struct {
	Status      dedup.Status `json:"status"`
	Owner       string       `json:"owner,omitempty"`
	Expires     int64        `json:"expiration,omitempty"`
	LeaseEnd    int64        `json:"in_progress_expiration,omitempty"`
	Doubt       bool         `json:"doubt,omitempty"`
	Failures    int          `json:"failures,omitempty"`
	Error       string       `json:"error,omitempty"`
	Fingerprint string       `json:"fingerprint,omitempty"`
	Data        string       `json:"data,omitempty"`
	Outbox      string       `json:"outbox,omitempty"`
}

func toStored(r dedup.Record) stored {
	s := stored{Status: r.Status, Owner: r.Owner, Doubt: r.Doubt, Failures: r.Failures, Error: r.Error, Fingerprint: r.Fingerprint, Data: r.Data, Outbox: r.Outbox}
	if !r.Expires.IsZero() {
		s.Expires = r.Expires.Unix()
	}
	if !r.LeaseEnd.IsZero() {
		s.LeaseEnd = r.LeaseEnd.UnixMilli()
	}
	return s
}

func encode(r dedup.Record) []byte {
	raw, _ := json.Marshal(toStored(r)) // strings and numbers always marshal
	extra := recordextra.Of(r)
	if len(extra) == 0 {
		return raw
	}
	more, _ := json.Marshal(extra)
	return fmt.Appendf(nil, "%s,%s", raw[:len(raw)-1], more[1:]) // the two objects as one
}

func decode(id, raw string) (dedup.Record, error) {
	var s stored
	if json.Unmarshal([]byte(raw), &s) != nil {
		return dedup.Record{}, fmt.Errorf("the record %q in Redis is unreadable", id)
	}
	r := dedup.Record{ID: id, Status: s.Status, Owner: s.Owner, Doubt: s.Doubt, Failures: s.Failures, Error: s.Error, Fingerprint: s.Fingerprint, Data: s.Data, Outbox: s.Outbox}
	if s.Expires != 0 {
		r.Expires = time.Unix(s.Expires, 0)
	}
	if s.LeaseEnd != 0 {
		r.LeaseEnd = time.UnixMilli(s.LeaseEnd)
	}
	if err := recordextra.Read([]byte(raw), &r); err != nil {
		return dedup.Record{}, fmt.Errorf("the record %q in Redis is unreadable: %w", id, err)
	}
	return r, nil
}
