package dedup

import (
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/internal/canon"
)

// A reader turns a delivery into a key, a fingerprint, a lane and a body. It does
// not change after start-up.
type reader struct {
	consumerName string
	newBody      func() any
	decode       func([]byte, any) error

	customDecoder      bool         // Config.Decode is set
	needsJSON          bool         // the default decoder or a named field requires it
	hashesWholePayload bool         // equal fingerprints mean equal payloads
	fields             canon.Fields // that the settings name

	key          keyReader
	lane         keyReader // nil if Config.Lane is not set
	powertoolsID idReader  // nil unless the records are shared with Powertools
	fingerprint  func(*reading) string
}

// A reading is a message on its way through a reader. One serves a whole batch, so
// that its buffers are reused.
type reading struct {
	delivery  *Delivery
	scanner   canon.Scanner
	canonical []byte // the payload less its key fields, or its bytes if it is not JSON
	body      any
}

func newReader(cfg Config, newBody func() any) (*reader, error) {
	r := &reader{
		consumerName:       cfg.Name,
		newBody:            newBody,
		decode:             cfg.Decode,
		customDecoder:      cfg.Decode != nil,
		hashesWholePayload: cfg.Fingerprint.whole(),
	}
	if !r.customDecoder {
		r.decode = decodeJSON
		r.needsJSON = true
	}
	if cfg.Key.bind == nil {
		return nil, errors.New(`Config.Key is required, such as dedup.Field("order_id")`)
	}
	if err := r.bindKey(cfg.Key); err != nil {
		return nil, fmt.Errorf("Config.Key: %w", err)
	}
	var err error
	if cfg.Lane.bind != nil {
		r.lane, err = cfg.Lane.bind(r)
		if err != nil {
			return nil, fmt.Errorf("Config.Lane: %w", err)
		}
	}
	r.fingerprint, err = cfg.Fingerprint.bind(r, cfg.Key)
	if err != nil {
		return nil, fmt.Errorf("Config.Fingerprint: %w", err)
	}
	return r, nil
}

func (r *reader) bindKey(key Key) (err error) {
	r.key, err = key.bind(r)
	if err != nil {
		return err
	}
	if key.powertools != nil {
		r.powertoolsID, err = key.powertools.bind(r, key)
		if err != nil {
			return err
		}
	}
	// The key's fields are left out of the fingerprint, so that 42 can match "42".
	for _, path := range key.paths {
		if _, err := r.fields.Add(path, true); err != nil {
			return err
		}
	}
	return nil
}

// pickFields has the scanner pick out these fields of every payload. It returns
// the slot in which the scanner puts each.
func (r *reader) pickFields(paths ...string) ([]int, error) {
	if len(paths) == 0 {
		return nil, errors.New("no field is named")
	}
	r.needsJSON = true
	slots := make([]int, len(paths))
	for i, path := range paths {
		slot, err := r.fields.Add(path, false)
		if err != nil {
			return nil, err
		}
		slots[i] = slot
	}
	return slots, nil
}

// read fills in the job, or dismisses it.
func (r *reader) read(m *reading, j *job) {
	m.delivery = &j.delivery
	if err := catchPanic(func() error { return r.readBody(m) }); err != nil {
		j.dismissal = dismissal(ReasonUnreadable, err)
		return
	}
	if err := catchPanic(func() error { return r.readIdentity(m, j) }); err != nil {
		j.dismissal = dismissal(ReasonNoKey, err)
	}
}

// dismissal is the result of a message that could not be read.
func dismissal(reason Reason, err error) *Result {
	if isIgnore(err) {
		return &Result{Outcome: Ignored}
	}
	return new(rejection(reason, err))
}

func (r *reader) readBody(m *reading) (err error) {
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
	}
	m.body, err = r.decodeBody(d)
	return err
}

func (r *reader) readIdentity(m *reading, j *job) error {
	parts, err := r.key(m)
	if err != nil {
		return err
	}
	j.keyID = RecordID(r.consumerName, parts...)
	recordID := j.keyID
	if r.powertoolsID != nil {
		recordID, err = r.powertoolsID(m, parts)
		if err != nil {
			return err
		}
	}
	j.attempt.recordID = recordID
	j.attempt.fingerprint = r.fingerprint(m)
	j.body = m.body
	if r.lane != nil {
		// A message that lacks the lane's key runs alone.
		if parts, err := r.lane(m); err == nil {
			j.laneKey = RecordID("", parts...)
		}
	}
	return nil
}

func (r *reader) decodeBody(d *Delivery) (any, error) {
	payload := d.Payload
	if r.needsJSON {
		payload = canon.TrimBOM(payload)
	}
	body := r.newBody()
	return body, r.decode(payload, body)
}
