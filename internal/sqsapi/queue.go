package sqsapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// IsFIFO reports whether a queue's URL, ARN or name is that of a FIFO queue.
func IsFIFO(queue string) bool { return strings.HasSuffix(queue, ".fifo") }

// CompareSequence orders two FIFO sequence numbers. They are compared as decimal
// text, because they are too long for an int64.
func CompareSequence(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// QueueAttributes returns all the attributes of a queue.
func QueueAttributes(ctx context.Context, client *sqs.Client, url string) (map[string]string, error) {
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	}, InRegionOf(url))
	if err != nil {
		return nil, err
	}
	return out.Attributes, nil
}

// Depth is SQS's estimate of the number of messages in a queue.
type Depth struct {
	Waiting  int `json:"waiting"`
	InFlight int `json:"in_flight"`
	Delayed  int `json:"delayed"`
}

// Total counts the messages in all three states.
func (d Depth) Total() int { return d.Waiting + d.InFlight + d.Delayed }

// ParseDepth reads the depth from a queue's attributes. An absent count is zero.
// If a count is not a number, ParseDepth returns the other counts with the error.
func ParseDepth(attributes map[string]string) (Depth, error) {
	waiting, waitingErr := parseCount(attributes["ApproximateNumberOfMessages"])
	inFlight, inFlightErr := parseCount(attributes["ApproximateNumberOfMessagesNotVisible"])
	delayed, delayedErr := parseCount(attributes["ApproximateNumberOfMessagesDelayed"])
	return Depth{Waiting: waiting, InFlight: inFlight, Delayed: delayed}, cmp.Or(waitingErr, inFlightErr, delayedErr)
}

// A RedrivePolicy says when SQS moves a message to a dead-letter queue, and to which.
type RedrivePolicy struct {
	DeadLetterARN string
	MaxReceives   int
}

// ParseRedrivePolicy reads the policy from a queue's attributes. It returns the
// zero value if the queue has none.
func ParseRedrivePolicy(attributes map[string]string) (RedrivePolicy, error) {
	var policy struct {
		DeadLetterTargetArn string
		MaxReceiveCount     json.Number // SQS returns a number or a string
	}
	if err := json.Unmarshal([]byte(cmp.Or(attributes["RedrivePolicy"], "{}")), &policy); err != nil {
		return RedrivePolicy{}, err
	}
	receives, err := parseCount(string(policy.MaxReceiveCount))
	if err != nil {
		return RedrivePolicy{}, err
	}
	return RedrivePolicy{DeadLetterARN: policy.DeadLetterTargetArn, MaxReceives: receives}, nil
}

func parseCount(s string) (int, error) { return strconv.Atoi(cmp.Or(s, "0")) }

// IsQueueURL wants s to end in the queue's name, by which FIFO queues and the
// source queue are recognised.
func IsQueueURL(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	name := strings.TrimSuffix(s[strings.LastIndex(s, "/")+1:], ".fifo")
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.Path != "" &&
		name != "" && strings.Trim(name, allowed) == ""
}
