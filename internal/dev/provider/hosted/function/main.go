// Command function serves hosted providers behind a function URL, each at /SECRET/NAME.
package main

import (
	"context"
	"crypto/subtle"
	"encoding/base64"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsonce/sqsonce/internal/awsclient"
	"github.com/sqsonce/sqsonce/internal/dev/provider/hosted"
)

type host struct {
	db            *dynamodb.Client
	table, secret string
}

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(host{dynamodb.NewFromConfig(awsclient.Whole(cfg)), os.Getenv("TABLE"), os.Getenv("SECRET")}.serve)
}

func (h host) serve(ctx context.Context, request events.LambdaFunctionURLRequest) (events.LambdaFunctionURLResponse, error) {
	secret, name, _ := strings.Cut(strings.TrimPrefix(request.RawPath, "/"), "/")
	if subtle.ConstantTimeCompare([]byte(secret), []byte(h.secret)) != 1 {
		return events.LambdaFunctionURLResponse{StatusCode: http.StatusNotFound}, nil
	}
	body, err := bodyOf(request)
	if err != nil {
		return events.LambdaFunctionURLResponse{}, err
	}
	status, err := hosted.Provider{DB: h.db, Table: h.table, Name: name}.Charge(ctx, request.Headers["idempotency-key"], body)
	return events.LambdaFunctionURLResponse{StatusCode: status}, err
}

func bodyOf(request events.LambdaFunctionURLRequest) (string, error) {
	if !request.IsBase64Encoded {
		return request.Body, nil
	}
	body, err := base64.StdEncoding.DecodeString(request.Body)
	return string(body), err
}
