//go:build localstack

package localstack

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
)

// SNS and EventBridge are called by hand, to keep their clients out of the library's go.mod.

type object = map[string]any

func (c consumer) post(t *testing.T, service string, header http.Header, body string) []byte {
	t.Helper()
	req := suite.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, *c.cfg.BaseEndpoint, strings.NewReader(body)))(t)
	req.Header = header
	credentials := suite.Must(c.cfg.Credentials.Retrieve(t.Context()))(t)
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	if err := v4.NewSigner().SignHTTP(t.Context(), credentials, req, hash, service, c.cfg.Region, time.Now()); err != nil {
		t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer := suite.Must(io.ReadAll(resp.Body))(t)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s answered %s to %s: %s", service, resp.Status, body, answer)
	}
	return answer
}

func (c consumer) callSNS(t *testing.T, action string, in url.Values) []byte {
	t.Helper()
	in.Set("Action", action)
	in.Set("Version", "2010-03-31")
	return c.post(t, "sns", http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, in.Encode())
}

// topic creates a topic that delivers to the consumer's queue, and returns its ARN.
func (c consumer) topic(t *testing.T, raw bool) string {
	in := url.Values{"Name": {rand.Text()}}
	if strings.HasSuffix(c.QueueARN, ".fifo") {
		in = url.Values{"Name": {rand.Text() + ".fifo"}, "Attributes.entry.1.key": {"FifoTopic"}, "Attributes.entry.1.value": {"true"}}
	}
	var created struct {
		ARN string `xml:"CreateTopicResult>TopicArn"`
	}
	if err := xml.Unmarshal(c.callSNS(t, "CreateTopic", in), &created); err != nil {
		t.Fatal(err)
	}
	c.callSNS(t, "Subscribe", url.Values{
		"TopicArn": {created.ARN}, "Protocol": {"sqs"}, "Endpoint": {c.QueueARN},
		"Attributes.entry.1.key": {"RawMessageDelivery"}, "Attributes.entry.1.value": {fmt.Sprint(raw)},
	})
	return created.ARN
}

func (c consumer) publish(t *testing.T, topic string, messages ...string) {
	for _, message := range messages {
		in := url.Values{"TopicArn": {topic}, "Message": {message}}
		if strings.HasSuffix(topic, ".fifo") {
			in.Set("MessageGroupId", "one")
			in.Set("MessageDeduplicationId", rand.Text()) // or SNS would drop the copies
		}
		c.callSNS(t, "Publish", in)
	}
}

func (c consumer) callEventBridge(t *testing.T, action string, in object) {
	t.Helper()
	header := http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSEvents." + action}}
	answer := c.post(t, "events", header, string(suite.Must(json.Marshal(in))(t)))
	if suite.Decode[struct{ FailedEntryCount int }](t, answer).FailedEntryCount > 0 {
		t.Fatalf("%s failed: %s", action, answer)
	}
}

// rule sends the default bus's matching events to the consumer's queue.
func (c consumer) rule(t *testing.T, pattern string) {
	name := rand.Text()
	c.callEventBridge(t, "PutRule", object{"Name": name, "EventPattern": pattern})
	c.callEventBridge(t, "PutTargets", object{"Rule": name, "Targets": []object{{"Id": "queue", "Arn": c.QueueARN}}})
}

func (c consumer) putEvent(t *testing.T, kind, detail string) {
	c.callEventBridge(t, "PutEvents", object{"Entries": []object{{"Source": "shop", "DetailType": kind, "Detail": detail}}})
}

// A bucket is one in LocalStack's S3.
type bucket struct {
	name *string
	s3   *s3.Client
}

func (c consumer) bucket(t *testing.T, name string) bucket {
	b := bucket{name: &name, s3: s3.NewFromConfig(c.cfg, func(o *s3.Options) { o.UsePathStyle = true })}
	suite.Must(b.s3.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: b.name}))(t)
	return b
}

func (b bucket) put(t *testing.T, key, content string) {
	suite.Must(b.s3.PutObject(t.Context(), &s3.PutObjectInput{Bucket: b.name, Key: aws.String(key), Body: strings.NewReader(content)}))(t)
}
