// Package emulator runs SQS and DynamoDB in this process, on loopback.
package emulator

import (
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/sivchari/kumo"

	"github.com/sqsonce/sqsonce/internal/awsclient"
)

// starting guards the services that every kumo server in a process shares, and rewires as it starts.
var starting sync.Mutex

// Start serves both APIs at url until stop is called. All servers in a process
// share their state, so give queues and tables unique names.
func Start() (url string, stop func()) {
	starting.Lock()
	defer starting.Unlock()
	srv := kumo.NewServer()
	return srv.URL, srv.Close
}

// Config points SDK clients at url, with dummy credentials. It reads nothing
// from the environment, so its clients cannot reach AWS.
func Config(url string) aws.Config {
	return awsclient.Whole(aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: aws.String(url),
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
}

// QueueURL returns a queue's URL at endpoint, if that is set. kumo's own URLs
// name LocalStack's port, where something else may be listening.
func QueueURL(endpoint, url string) string {
	if path, ok := strings.CutPrefix(url, "http://localhost:4566/"); ok && endpoint != "" {
		return strings.TrimSuffix(endpoint, "/") + "/" + path
	}
	return url
}
