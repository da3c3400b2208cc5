//go:build stack

package infra_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
)

// A writeCounter stands between a stack's functions and DynamoDB. A store that cannot
// batch turns to single writes, so the right effects do not show that statements worked.
type writeCounter struct {
	emulator http.Handler

	mu       sync.Mutex
	calls    map[string]int // by operation
	accepted []string       // the text of each statement that succeeded
}

func (c *writeCounter) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body) // the emulator refuses a short body
	req.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	c.emulator.ServeHTTP(answer, req)
	_, operation, _ := strings.Cut(req.Header.Get("X-Amz-Target"), ".")

	c.mu.Lock()
	c.calls[operation]++
	c.accepted = append(c.accepted, acceptedStatements(body, answer.Body.Bytes())...)
	c.mu.Unlock()

	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func acceptedStatements(request, answer []byte) (accepted []string) {
	var in struct{ Statements []struct{ Statement string } }
	var out struct{ Responses []struct{ Error any } }
	if json.Unmarshal(request, &in) != nil || json.Unmarshal(answer, &out) != nil || len(in.Statements) != len(out.Responses) {
		return nil
	}
	for i, s := range in.Statements {
		if out.Responses[i].Error == nil {
			accepted = append(accepted, s.Statement)
		}
	}
	return accepted
}

// countWrites sends the functions' DynamoDB calls through a writeCounter.
func (s *stack) countWrites(t *testing.T) {
	emulator := httputil.NewSingleHostReverseProxy(suite.Must(url.Parse(*s.cfg.BaseEndpoint))(t))
	s.writes = &writeCounter{emulator: emulator, calls: map[string]int{}}
	address := serve(t, s.writes)
	client := lambda.NewFromConfig(s.cfg)
	updated := lambda.NewFunctionUpdatedWaiter(client, func(o *lambda.FunctionUpdatedWaiterOptions) { o.MinDelay = 100 * time.Millisecond })
	for _, name := range s.functions() {
		function := &lambda.GetFunctionConfigurationInput{FunctionName: &name}
		variables := suite.Must(client.GetFunctionConfiguration(t.Context(), function))(t).Environment.Variables
		variables["AWS_ENDPOINT_URL_DYNAMODB"] = address
		suite.Must(client.UpdateFunctionConfiguration(t.Context(), &lambda.UpdateFunctionConfigurationInput{
			FunctionName: &name, Environment: &lambdatypes.Environment{Variables: variables},
		}))(t)
		suite.Must(updated.WaitForOutput(t.Context(), function, time.Minute))(t)
	}
}

// serve returns the URL at which functions reach h. Those in containers need
// the two variables, which infra/with-localstack sets.
func serve(t *testing.T, h http.Handler) string {
	bind := cmp.Or(os.Getenv("SQSONCE_TEST_PROVIDER_BIND"), "127.0.0.1")
	server := &httptest.Server{Listener: suite.Must(net.Listen("tcp", bind+":0"))(t), Config: &http.Server{Handler: h}}
	server.Start()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, bind, cmp.Or(os.Getenv("SQSONCE_TEST_PROVIDER_HOST"), bind), 1)
}

// usedStatementsOn expects records to have been claimed and completed by statements,
// in the table that an output names.
func (s *stack) usedStatementsOn(output string) func(*testing.T) {
	return s.onlyEmulated("the count of statements", func(t *testing.T) {
		s.writes.mu.Lock()
		defer s.writes.mu.Unlock()
		verbs := map[string]int{}
		for _, text := range s.writes.accepted {
			if strings.Contains(text, s.outputs[output]) {
				verbs[strings.Fields(text)[0]]++
			}
		}
		t.Logf("statements that succeeded on %s: %v", output, verbs)
		if verbs["INSERT"] == 0 || verbs["UPDATE"] == 0 {
			t.Errorf("want both INSERT and UPDATE among them; the calls were %v", s.writes.calls)
		}
	})
}

func (s *stack) usedOnlySingleWrites(t *testing.T) {
	s.writes.mu.Lock()
	defer s.writes.mu.Unlock()
	if s.writes.calls["PutItem"] == 0 || s.writes.calls["BatchExecuteStatement"] > 0 {
		t.Errorf("the calls were %v, want PutItem and no BatchExecuteStatement", s.writes.calls)
	}
}
