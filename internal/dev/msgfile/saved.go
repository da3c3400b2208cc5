package msgfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// An object is a JSON object. Unlike a struct, it matches its members' names exactly.
type object map[string]json.RawMessage

func (o object) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return o[name] == nil })
}

func (o object) hasOnly(names ...string) bool {
	for name := range o {
		if !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

// list returns a member that is a list of objects, or else nil.
func (o object) list(name string) []object {
	var list []object
	if json.Unmarshal(o[name], &list) != nil {
		return nil
	}
	return list
}

func (o object) text(name string) string {
	var s string
	_ = json.Unmarshal(o[name], &s) // what is not a string has no text
	return s
}

// unpack returns the messages that a value stands for. A value is itself a body unless it has
// the very shape that Lambda, SQS or a listing gives, since unpacking drops all but the messages.
func unpack(value []byte, origin string) ([]Message, error) {
	mentions := func(name string) bool { return bytes.Contains(value, []byte(name)) }
	var o object
	if mentions(`"Records"`) || mentions(`"Messages"`) || mentions(`"reasons"`) || mentions(`"original_id"`) {
		_ = json.Unmarshal(value, &o) // what is not an object has no members
	}
	switch {
	case o == nil:
	case isLambdaEvent(o):
		return savedMessages(o["Records"], origin)
	case isReceiveReply(o):
		return savedMessages(o["Messages"], origin)
	case isListing(o):
		return listedLetters(o["reasons"], origin)
	case isLetter(o):
		return listedLetters(fmt.Appendf(nil, `[{"messages":[%s]}]`, value), origin)
	}
	return []Message{{Body: string(value), Origin: origin}}, nil
}

func isLambdaEvent(o object) bool {
	fromSQS := func(r object) bool { return r.text("eventSource") == "aws:sqs" || r.has("receiptHandle") }
	fromElsewhere := func(r object) bool { return r.text("eventSource") != "" && r.text("eventSource") != "aws:sqs" }
	records := o.list("Records")
	return o.hasOnly("Records") && slices.ContainsFunc(records, fromSQS) && !slices.ContainsFunc(records, fromElsewhere)
}

func isReceiveReply(o object) bool {
	foreign := func(m object) bool {
		plain := m.has("MessageId", "Body") && m.hasOnly("MessageId", "Body", "MD5OfBody", "Attributes", "MessageAttributes", "MD5OfMessageAttributes")
		return !plain && !m.has("ReceiptHandle")
	}
	messages := o.list("Messages")
	// The SDKs add metadata to a reply, each under its own name.
	return o.hasOnly("Messages", "ResponseMetadata", "ResultMetadata", "$metadata") && len(messages) > 0 && !slices.ContainsFunc(messages, foreign)
}

// savedMessages reads the records of a Lambda event, or the messages of a ReceiveMessage reply.
func savedMessages(list json.RawMessage, origin string) ([]Message, error) {
	var records []json.RawMessage
	if err := json.Unmarshal(list, &records); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	messages := make([]Message, len(records))
	for i, raw := range records {
		origin := fmt.Sprintf("%s, record %d", origin, i+1)
		var r struct {
			Body              string
			Attributes        struct{ MessageGroupID string }
			MessageAttributes savedAttributes
		}
		if err := json.Unmarshal(raw, &r); err != nil {
			return nil, fmt.Errorf("%s: not an SQS record: %w", origin, err)
		}
		attributes, err := r.MessageAttributes.decode()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		messages[i] = Message{Body: r.Body, GroupID: r.Attributes.MessageGroupID, Origin: origin, Attributes: attributes}
	}
	return messages, nil
}

type savedAttributes map[string]struct{ DataType, StringValue, BinaryValue string }

// decode takes only the value that each type calls for: hand-edited events have placeholders in the other.
func (s savedAttributes) decode() (map[string]Attribute, error) {
	attributes := map[string]Attribute{}
	for name, saved := range s {
		if !strings.HasPrefix(saved.DataType, "Binary") {
			attributes[name] = Attribute{DataType: saved.DataType, StringValue: saved.StringValue}
			continue
		}
		value, err := base64.StdEncoding.DecodeString(saved.BinaryValue)
		if err != nil {
			return nil, fmt.Errorf("attribute %.80q has a binaryValue that is not base64", name)
		}
		attributes[name] = Attribute{DataType: saved.DataType, BinaryValue: value}
	}
	return attributes, nil
}
