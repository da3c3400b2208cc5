package sqsapi

import (
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// TraceAttribute is the system attribute that holds a message's X-Ray trace header.
const TraceAttribute = "AWSTraceHeader"

var traceHeaderForm = regexp.MustCompile(`^([ -~]*; *)?Root=1-[[:xdigit:]]{8}-[[:xdigit:]]{24}(;[ -~]*)?$`)

// TraceAttributes returns the system attributes that carry a trace header. It returns
// nil for a malformed one, as SQS would refuse the message, and a trace is not worth that.
func TraceAttributes(header string) map[string]types.MessageSystemAttributeValue {
	if !traceHeaderForm.MatchString(header) {
		return nil
	}
	return map[string]types.MessageSystemAttributeValue{TraceAttribute: {DataType: aws.String("String"), StringValue: &header}}
}
