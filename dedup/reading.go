package dedup

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/internal/bodyfit"
	"github.com/sqsonce/sqsonce/internal/canon"
)

// A reading is a message on its way through a reader. One serves a whole batch, so
// that its buffers are reused.
type reading struct {
	scanner canon.Scanner

	delivery  *Delivery
	canonical []byte   // the payload less its key fields, or its bytes if it is not JSON
	members   [][]byte // the names at the top level of the payload, if it was read as a JSON object
	body      any
	kind      string
	keyID     string
}

// read fills in the job, or dismisses it.
func (r *reader) read(m *reading, j *job) {
	m.delivery = &j.delivery
	m.members = nil
	m.kind = ""
	m.keyID = ""
	for _, stage := range [...]struct {
		read     func(*reader, *reading, *job) error
		ifFailed Reason
	}{
		{(*reader).readBody, ReasonUnreadable},
		{(*reader).readKind, ReasonUnreadable},
		{(*reader).readKey, ReasonNoKey},
		{(*reader).checkFit, ReasonUnreadable},
		{(*reader).checkValid, ReasonInvalid},
	} {
		if err := catchPanic(func() error { return stage.read(r, m, j) }); err != nil {
			j.dismissal = dismissal(stage.ifFailed, err)
			return
		}
	}
	j.body = m.body
}

// dismissal is the result of a message that could not be read.
func dismissal(reason Reason, err error) *Result {
	if isIgnore(err) {
		return &Result{Outcome: Ignored}
	}
	return new(rejection(reason, err))
}

func (r *reader) readBody(m *reading, _ *job) (err error) {
	d := m.delivery
	if d.Err != nil {
		return d.Err
	}
	if len(d.Payload) > maxPayload {
		return fmt.Errorf("the body is %d bytes; the limit is %d", len(d.Payload), maxPayload)
	}
	m.canonical = d.Payload
	if r.needsJSON {
		m.canonical, err = m.scanner.Scan(canon.TrimBOM(d.Payload), &r.fields)
		if err != nil {
			return err
		}
		m.members = m.scanner.Members()
	}
	m.body, err = r.decodeBody(d)
	return m.withGuess(err)
}

func (r *reader) decodeBody(d *Delivery) (any, error) {
	payload := d.Payload
	if r.needsJSON {
		payload = canon.TrimBOM(payload)
	}
	body := r.newBody()
	return body, r.decode(payload, body)
}

func (r *reader) readKind(m *reading, j *job) (err error) {
	m.kind, err = r.kind(m)
	j.kind = m.kind
	return err
}

func (r *reader) readKey(m *reading, j *job) error {
	parts, err := r.key(m)
	if err != nil {
		return m.withGuess(err)
	}
	m.keyID = RecordID(r.consumerName, parts...)
	recordID := m.keyID
	if r.powertoolsID != nil {
		recordID, err = r.powertoolsID(m, parts)
		if err != nil {
			return err
		}
	}
	j.keyID = m.keyID
	j.recordID = recordID
	j.attempt.recordID = recordID
	j.attempt.identity = identity{fingerprint: r.fingerprint(m), kind: r.storedKind(m)}
	if r.lane != nil {
		// A message that lacks the lane's key runs alone.
		if parts, err := r.lane(m); err == nil {
			j.laneKey = RecordID("", parts...)
		}
	}
	return nil
}

// checkFit refuses a payload that decoded without error, but was not meant for the
// handler's type.
func (r *reader) checkFit(m *reading, _ *job) error {
	if !r.bodyType.Checks() {
		return nil
	}
	payload := canon.TrimBOM(m.delivery.Payload)
	if !r.customDecoder && string(bytes.TrimSpace(payload)) == "null" {
		return errors.New("the body is null")
	}
	if !r.needsJSON && bodyfit.IsEmpty(m.body) {
		// The user's decoder found nothing. If the payload is JSON, its members may say why.
		if _, err := m.scanner.Scan(payload, &r.fields); err == nil {
			m.members = m.scanner.Members()
		}
	}
	return r.bodyType.Check(payload, m.members, m.body)
}

func (r *reader) checkValid(m *reading, _ *job) error {
	if r.validate == nil {
		return nil
	}
	return r.validate(m)
}

// withGuess adds to an error what the payload seems to be, if that is well known.
func (m *reading) withGuess(err error) error {
	if err == nil {
		return nil
	}
	if what, ok := bodyfit.Guess(m.delivery.Payload, m.members); ok {
		return fmt.Errorf("%w; the body seems to be %s", err, what)
	}
	return err
}
