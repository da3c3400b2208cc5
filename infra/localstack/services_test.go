//go:build localstack

package localstack

import (
	"io"
	"net/http"
	"testing"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
)

func TestOnlyTheChosenServicesAreOn(t *testing.T) {
	resp, err := http.Get(endpoint(t) + "/_localstack/health")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	health := suite.Decode[struct {
		Version  string
		Services map[string]string
	}](t, suite.Must(io.ReadAll(resp.Body))(t))

	on := map[string]bool{}
	for service, state := range health.Services {
		if state != "disabled" {
			on[service] = true
		}
	}
	suite.Expect(t, "version", health.Version, "4.14.0")
	suite.Expect(t, "services", on, map[string]bool{"sqs": true, "sns": true, "s3": true, "events": true, "sts": true, "iam": true})
}
