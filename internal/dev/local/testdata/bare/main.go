// Command bare is a function for tests. It does not use the library, and does what each body's "do" says.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
)

func main() {
	if os.Getenv("BROKEN") != "" {
		fmt.Fprintln(os.Stderr, "SOME_SETTING is not set \x1b[31m")
		os.Exit(3)
	}
	fmt.Println("env", strings.Join(os.Environ(), " "))
	lambda.StartWithOptions(handle, lambda.WithEnableSIGTERM())
}

func handle(_ context.Context, event events.SQSEvent) (response events.SQSEventResponse, err error) {
	for _, m := range event.Records {
		var body struct {
			Do, URL string
			Once    bool // misbehave only on the first receive
		}
		_ = json.Unmarshal([]byte(m.Body), &body)
		if body.Once && m.Attributes["ApproximateReceiveCount"] != "1" {
			continue
		}
		switch body.Do {
		case "fail":
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: m.MessageId})
		case "error":
			return response, errors.New("no \x1b[2J good")
		case "panic":
			panic("boom")
		case "exit":
			os.Exit(7)
		case "call": // holds a connection for as long as the process lives
			if reply, err := http.Get(body.URL); err == nil {
				reply.Body.Close()
			}
		case "hang":
			time.Sleep(time.Hour)
		case "metrics":
			fmt.Println(`{"_aws":{},"Consumer":"bare","Processed":2,"Duplicate":1}`)
		}
	}
	for _, m := range event.Records {
		m.Body = fmt.Sprintf("%.200s", m.Body)
		line, _ := json.Marshal(m)
		fmt.Printf("saw %s\n", line)
	}
	return response, nil
}
