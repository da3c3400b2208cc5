//go:build stack

package infra_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
	"github.com/sqsonce/sqsonce/internal/dev/provider"
	"github.com/sqsonce/sqsonce/internal/dev/provider/hosted"
)

// A providerHost is a stack that serves any number of payment providers. Functions
// on AWS could not reach one in this process.
type providerHost struct {
	db         *dynamodb.Client
	table, url string
}

type hostedProvider struct {
	hosted.Provider
	url string
}

func (s site) deployProviderHost(t *testing.T) providerHost {
	template := writeFile(t, "template.yaml", string(suite.Must(os.ReadFile("testdata/provider.yaml"))(t)))
	dir, secret := filepath.Dir(template), rand.Text()
	buildFunction(t, "../internal/dev/provider/hosted/function", filepath.Join(dir, "code", "bootstrap"))
	out := s.samDeploy(t, dir, s.run+"-provider", "Secret="+secret)

	root := out["Url"]
	if s.emulated {
		root = s.emulatedURL(t, root)
	}
	host := providerHost{dynamodb.NewFromConfig(s.cfg), out["JournalTableName"], root + secret}
	// New rights take time to apply, and some organizations forbid public function URLs.
	s.await(t, func() error { return charge(host.provider("probe").url, http.StatusCreated) })
	if err := charge(root+"guess/probe", http.StatusNotFound); err != nil {
		t.Fatalf("without the secret, %v", err)
	}
	return host
}

// emulatedURL moves a function URL from AWS's own domain, where MiniStack puts it, to MiniStack.
func (s site) emulatedURL(t *testing.T, functionURL string) string {
	host := suite.Must(url.Parse(functionURL))(t).Hostname()
	if strings.HasSuffix(host, ".localhost.localstack.cloud") {
		return functionURL
	}
	id, _, _ := strings.Cut(host, ".")
	return *s.cfg.BaseEndpoint + "/_aws/lambda-url/" + id + "/"
}

func charge(url string, wantStatus int) error {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(`{"order_id":"probe","amount_cents":1}`))
	if err != nil {
		return err
	}
	request.Header.Set("Idempotency-Key", rand.Text())
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != wantStatus {
		return fmt.Errorf("the provider's function URL answers %s, want %d", response.Status, wantStatus)
	}
	return nil
}

func (h providerHost) provider(name string) hostedProvider {
	return hostedProvider{hosted.Provider{DB: h.db, Table: h.table, Name: name}, h.url + "/" + name}
}

func (p hostedProvider) attempts(t *testing.T) []provider.Attempt {
	t.Helper()
	return suite.Must(p.Attempts(t.Context()))(t)
}
