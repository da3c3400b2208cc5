package bodyfit

import (
	"bytes"
	"slices"
)

// A shape is a well-known message that carries a payload, or stands in for one.
type shape struct {
	what   string
	needs  []string // the members by which it is recognised
	common []string // its members whose names an ordinary payload might have too
}

var (
	snsCommon         = []string{"Type", "MessageId", "Message", "Subject", "Timestamp", "Token", "Signature"}
	eventBridgeCommon = []string{"version", "id", "source", "account", "time", "region", "resources"}
	cloudEventCommon  = []string{"id", "source", "type", "subject", "time"}
)

var shapes = []shape{
	{"an SNS subscription notice", []string{"SubscribeURL", "TopicArn"}, snsCommon},
	{"an SNS envelope that was not opened", []string{"TopicArn", "Message"}, slices.Concat(snsCommon[:2], snsCommon[3:])},
	{"an EventBridge event that was not opened", []string{"detail-type"}, eventBridgeCommon},
	{"an EventBridge event that was not opened", []string{"DetailType", "Detail"}, eventBridgeCommon},
	{"an EventBridge event that was not opened", []string{"detail", "source", "id", "version"}, eventBridgeCommon},
	{"an EventBridge event with its metadata", []string{"SystemMetadata", "Data"}, []string{"Metadata"}},
	{"a pointer to a payload in S3", []string{"s3BucketName", "s3Key"}, nil},
	{"a CloudEvent that was not opened", []string{"specversion", "type"}, cloudEventCommon},
	{"a record for a Lambda destination", []string{"requestContext", "requestPayload"}, []string{"version", "timestamp"}},
}

// recognise returns the shape of an object with these members, or nil.
func recognise(members [][]byte) *shape {
	isAbsent := func(name string) bool { return !hasMember(members, name) }
	for i := range shapes {
		if !slices.ContainsFunc(shapes[i].needs, isAbsent) {
			return &shapes[i]
		}
	}
	return nil
}

// Guess says what a payload that could not be read seems to be, if it is a
// well-known message. members are those of its top level, if it is an object.
func Guess(payload []byte, members [][]byte) (what string, ok bool) {
	if s := recognise(members); s != nil {
		return s.what, true
	}
	if bytes.HasPrefix(bytes.TrimSpace(payload), []byte("[")) && bytes.Contains(payload, []byte(`S3Pointer"`)) {
		return "a pointer to a payload in S3", true
	}
	return "", false
}
