package awsclient

import (
	"context"
	"errors"
	"net/http"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// A pool is an HTTP client that closes its idle connections when one connection fails.
//
// Connections die together, as when a function is frozen for longer than a gateway
// remembers them, and they look alive until they are used. Each retry would take
// another dead one. The SDK's client has no way to close them.
type pool struct{ client *http.Client }

func newPool(settings *awshttp.BuildableClient) *pool {
	return &pool{&http.Client{
		Transport: settings.GetTransport(),
		Timeout:   settings.GetTimeout(),
		// DynamoDB and SQS do not redirect, and a signed request must not go elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (p *pool) Do(req *http.Request) (*http.Response, error) {
	resp, err := p.client.Do(req)
	if err != nil && !errors.Is(req.Context().Err(), context.Canceled) {
		p.client.CloseIdleConnections()
	}
	return resp, err
}
