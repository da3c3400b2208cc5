package s3payload

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/canon"
)

const (
	maxKeyLength = 1024

	// maxPointerSize has room for the longest key, even if JSON escapes all of it.
	maxPointerSize = 8 << 10
)

var pointerClasses = []string{"software.amazon.payloadoffloading.PayloadS3Pointer", "com.amazon.sqs.javamessaging.MessageS3Pointer"}

// A pointer names an object. encoding/json ignores letter case, in which clients differ.
type pointer struct {
	Bucket string `json:"s3BucketName"`
	Key    string `json:"s3Key"`
}

// findPointer returns the JSON of the pointer that d holds, or nil if it holds none.
func findPointer(d dedup.Delivery) []byte {
	if len(d.Payload) > maxPointerSize {
		return nil
	}
	payload := canon.TrimBOM(d.Payload)
	var pair []json.RawMessage
	var class string
	if json.Unmarshal(payload, &pair) == nil && len(pair) == 2 && json.Unmarshal(pair[0], &class) == nil && slices.Contains(pointerClasses, class) {
		return pair[1]
	}
	// An ordinary event may name an object too, so a bare pointer needs its attribute.
	marked := d.Attributes["ExtendedPayloadSize"] != "" || d.Attributes["SQSLargePayloadSize"] != ""
	var p pointer
	if marked && json.Unmarshal(payload, &p) == nil && p != (pointer{}) {
		return payload
	}
	return nil
}

func parsePointer(raw []byte) (p pointer, err error) {
	if _, err := new(canon.Scanner).Scan(raw, new(canon.Fields)); err != nil {
		return p, err
	}
	if json.Unmarshal(raw, &p) != nil || p.Bucket == "" || p.Key == "" || len(p.Key) > maxKeyLength {
		return p, errors.New("the S3 pointer does not name a bucket and a key")
	}
	// A server that tidies paths would take such a key into another bucket.
	if slices.Contains(strings.Split(p.Key, "/"), "..") {
		return p, errors.New(`the S3 pointer's key has ".." in its path`)
	}
	return p, nil
}
