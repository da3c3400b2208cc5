package sqsqueue

import (
	"errors"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sqsonce/sqsonce/dedup"
)

// S3Object is the payload of an S3 event notice: use it as the handler's body
// type, with dedup.EnvelopeID() as the key. That id is the bucket, key, sequencer
// and event name, so a repeated notice is a duplicate and an overwrite is not.
// S3 gives a sequencer only when an object is created or removed.
//
// A notice with several records runs the handler once for each. The message that
// S3 sends to test a destination is ignored.
type S3Object struct {
	Event     string `json:"event"` // such as "ObjectCreated:Put"
	Bucket    string `json:"bucket"`
	Key       string `json:"key"` // decoded, ready for GetObject
	Sequencer string `json:"sequencer"`
	VersionID string `json:"version_id"`
	ETag      string `json:"etag"`
	Size      int64  `json:"size"`
}

type s3Record struct {
	EventSource string `json:"eventSource"`
	EventName   string `json:"eventName"`
	S3          struct {
		Bucket struct {
			Name string `json:"name"`
		} `json:"bucket"`
		Object struct {
			Key       string `json:"key"`
			Sequencer string `json:"sequencer"`
			VersionID string `json:"versionId"`
			ETag      string `json:"eTag"`
			Size      int64  `json:"size"`
		} `json:"object"`
	} `json:"s3"`
}

// s3Records is empty unless every record is from S3.
type s3Records []s3Record

// UnmarshalJSONFrom keeps nothing once a record is not S3's. A body can hold
// 300,000 empty objects, and each would take 40 times its size.
func (records *s3Records) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*records = nil
	if dec.PeekKind() != '[' {
		return dec.SkipValue()
	}
	_, err := dec.ReadToken()
	for fromS3 := true; err == nil && dec.PeekKind() != ']'; {
		if !fromS3 {
			err = dec.SkipValue()
			continue
		}
		var r s3Record
		err = json.UnmarshalDecode(dec, &r)
		fromS3 = r.EventSource == "aws:s3" && r.S3.Bucket.Name != ""
		if fromS3 {
			*records = append(*records, r)
		} else {
			*records = nil
		}
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

func appendS3(out []dedup.Delivery, d dedup.Delivery, records []s3Record) []dedup.Delivery {
	if slices.ContainsFunc(records, func(r s3Record) bool { return r.EventName == "" || r.S3.Object.Key == "" }) {
		d.Err = errors.New("a record of the S3 notice has no eventName or no object key")
		return append(out, d)
	}
	for _, r := range records {
		o := r.S3.Object
		key, err := url.QueryUnescape(o.Key)
		if err == nil {
			d.Payload, err = json.Marshal(S3Object{r.EventName, r.S3.Bucket.Name, key, o.Sequencer, o.VersionID, o.ETag, o.Size})
		}
		d.EnvelopeID = []string{r.S3.Bucket.Name, key, o.Sequencer, r.EventName}
		d.Err = nil
		if err != nil {
			d.Err = errors.New("the S3 notice's object key is not URL-encoded UTF-8")
		}
		out = append(out, d)
	}
	return out
}
