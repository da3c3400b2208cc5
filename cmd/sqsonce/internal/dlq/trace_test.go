package dlq

import (
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestARedriveKeepsTheTraceHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const header = "Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=1"
		f := newFake("")
		f.add("traced", "", nil).Attributes["AWSTraceHeader"] = header
		f.redrive(t, RedriveConfig{})
		equal(t, aws.ToString(f.arrived[0].MessageSystemAttributes["AWSTraceHeader"].StringValue), header)
	})
}
