package msgfile

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// savedMessages returns the messages in value if it is a Lambda SQS event or a ReceiveMessage reply.
// Other values with such members, an S3 notice with its Records for one, are bodies in their own right.
func savedMessages(value []byte, origin string) (messages []Message, ok bool, err error) {
	var lists struct{ Records, Messages []json.RawMessage }
	if json.Unmarshal(value, &lists) != nil {
		return nil, false, nil
	}
	records := append(lists.Records, lists.Messages...)
	if !slices.ContainsFunc(records, fromSQS) {
		return nil, false, nil
	}
	for i, raw := range records {
		origin := fmt.Sprintf("%s, record %d", origin, i+1)
		var r struct {
			Body              string
			Attributes        struct{ MessageGroupID string }
			MessageAttributes map[string]struct{ DataType, StringValue, BinaryValue string }
		}
		if err := json.Unmarshal(raw, &r); err != nil {
			return nil, true, fmt.Errorf("%s: not an SQS record: %w", origin, err)
		}
		m := Message{Body: r.Body, GroupID: r.Attributes.MessageGroupID, Origin: origin, Attributes: map[string]Attribute{}}
		for name, saved := range r.MessageAttributes {
			// Only the value that the type calls for counts: hand-edited events have placeholders in the other.
			a := Attribute{DataType: saved.DataType}
			if !strings.HasPrefix(a.DataType, "Binary") {
				a.StringValue = saved.StringValue
			} else {
				a.BinaryValue, err = base64.StdEncoding.DecodeString(saved.BinaryValue)
				if err != nil {
					return nil, true, fmt.Errorf("%s: attribute %.80q has a binaryValue that is not base64", origin, name)
				}
			}
			m.Attributes[name] = a
		}
		messages = append(messages, m)
	}
	return messages, true, nil
}

func fromSQS(record json.RawMessage) bool {
	var r struct {
		EventSource, MessageID, ReceiptHandle string
		Body                                  json.RawMessage
	}
	if json.Unmarshal(record, &r) != nil {
		return false
	}
	return r.EventSource == "aws:sqs" || r.ReceiptHandle != "" || r.MessageID != "" && r.Body != nil
}
