// Package awsjson calls the AWS services of which the stack suite needs only a request or
// two. That keeps their clients out of the library's go.mod.
package awsjson

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go"
)

// A Service speaks AWS's JSON 1.1 protocol.
type Service struct{ name, targetPrefix string }

// The services that are called.
var (
	Events  = Service{"events", "AWSEvents"}
	Kinesis = Service{"kinesis", "Kinesis_20131202"}
	Logs    = Service{"logs", "Logs_20140328"}
)

// Input is an operation's parameters.
type Input = map[string]any

// Call decodes the operation's answer into out, unless that is nil. A refusal is a [smithy.APIError].
func (s Service) Call(ctx context.Context, cfg aws.Config, operation string, in Input, out any) error {
	request, err := s.request(ctx, cfg, operation, in)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s: %w", operation, response.Status, refusal(answer))
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(answer, out)
}

func (s Service) request(ctx context.Context, cfg aws.Config, operation string, in Input) (*http.Request, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint(cfg), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", s.targetPrefix+"."+operation)
	credentials, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(body))
	return request, v4.NewSigner().SignHTTP(ctx, credentials, request, hash, s.name, cfg.Region, time.Now())
}

func (s Service) endpoint(cfg aws.Config) string {
	if cfg.BaseEndpoint != nil {
		return *cfg.BaseEndpoint
	}
	domain := "amazonaws.com"
	if strings.HasPrefix(cfg.Region, "cn-") {
		domain += ".cn"
	}
	return "https://" + s.name + "." + cfg.Region + "." + domain
}

func refusal(answer []byte) error {
	var body struct {
		Type string `json:"__type"`
	}
	_ = json.Unmarshal(answer, &body) // the message below keeps an answer that is not JSON
	code := body.Type[strings.LastIndex(body.Type, "#")+1:]
	return &smithy.GenericAPIError{Code: code, Message: string(answer)}
}
