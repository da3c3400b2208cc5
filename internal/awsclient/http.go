package awsclient

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// A wholeClient makes each exchange in one piece, within a time limit.
//
// net/http does not know that the SDK's request bodies are in memory, so it sends
// the headers on their own, and then copies each body through a new 32 KB
// buffer. Its Client.Timeout would cost a goroutine for each call. And the SDK
// closes a request's body when the reply's headers arrive: if net/http has not yet
// seen that body end, it drops the connection, and the rest of the reply with it.
type wholeClient struct {
	next    aws.HTTPClient
	timeout time.Duration // 0 for none
	pool    *pool         // if set, it is used in place of next
}

// Whole returns cfg with an HTTP client that makes each exchange in one piece. It
// changes nothing else.
func Whole(cfg aws.Config) aws.Config {
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = awshttp.NewBuildableClient()
	}
	cfg.HTTPClient = wholeClient{next: cfg.HTTPClient}
	return cfg
}

func (c wholeClient) Do(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	req = req.WithContext(ctx)
	var err error
	if req.ContentLength > 0 {
		req.Body, err = inMemory(req.Body, req.ContentLength)
		if err != nil {
			return nil, err
		}
	}
	client := c.next
	if c.pool != nil {
		client = c.pool
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	resp.Body, err = inMemory(resp.Body, resp.ContentLength)
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func inMemory(body io.ReadCloser, sizeHint int64) (io.ReadCloser, error) {
	defer body.Close()
	buf := bytes.NewBuffer(make([]byte, 0, min(max(sizeHint, 0), 1<<20)+bytes.MinRead))
	_, err := buf.ReadFrom(body)
	return io.NopCloser(buf), err
}
