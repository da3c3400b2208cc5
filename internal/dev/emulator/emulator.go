// Package emulator runs SQS and DynamoDB in this process, on loopback.
//
// The emulator is kumo. This package also holds the workarounds for the ways in
// which kumo differs from SQS: [QueueURL], [StartWithFIFOAttributes], [FIFOOrder]
// and [MinPollPause].
package emulator

import (
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/sivchari/kumo"

	"github.com/sqsonce/sqsonce/internal/awsclient"
)

// kumo's long poll does not wake when a visibility timeout ends. A poller must
// therefore use short polls, and pause between empty ones within these bounds.
const (
	MinPollPause = 5 * time.Millisecond
	MaxPollPause = 100 * time.Millisecond
)

// starting lets only one server start at a time. All kumo servers in a process
// share their services, and each server reconfigures them as it starts.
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
