package lambdastream_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

func TestDeadLettersGoToTheirQueuesRegion(t *testing.T) {
	signedFor := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signedFor <- strings.Split(r.Header.Get("Authorization"), "/")[2]
		_, _ = w.Write([]byte("{}"))
	}))
	defer server.Close()

	r := newRig(t)
	r.stream.Client = nil
	r.stream.AWS = aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	r.stream.DeadLetterURL = "https://sqs.ap-southeast-2.amazonaws.com/111122223333/dead"
	expect(t, "failures", r.invoke(r.start("leased"), deduptest.KinesisEvent(deduptest.Records("a", "not JSON")...)))
	expect(t, "the Region", []string{<-signedFor}, "ap-southeast-2")
}
