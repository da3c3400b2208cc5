package chaos

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

const (
	dynamoDB       = "DynamoDB_20120810"
	dynamoDBErrors = "com.amazonaws.dynamodb.v20120810#"
)

// Wrap puts faults on the wire in front of next. Any request or reply may be dropped; requests to
// DynamoDB and SQS may also be refused as those services refuse them.
func (in *Injector) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			hangUp()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))

		service, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		switch in.choose(service, faultsFor(service, operation)) {
		case DroppedRequest:
			hangUp()
		case DroppedReply:
			next.ServeHTTP(httptest.NewRecorder(), r)
			hangUp()
		case DynamoDBThrottle:
			refuse(w, refusal{Type: dynamoDBErrors + "ProvisionedThroughputExceededException"})
		case SQSThrottle:
			w.Header().Set("X-Amzn-Query-Error", "RequestThrottled;Sender")
			refuse(w, refusal{Type: "com.amazonaws.sqs#RequestThrottled"})
		case TransactionConflict:
			refuse(w, in.cancellation(body, "TransactionConflict"))
		case TransactionThrottled:
			refuse(w, in.cancellation(body, "ThrottlingError"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// faultsFor lists first the faults that a short run most needs to meet.
func faultsFor(service, operation string) []Fault {
	switch {
	case service == dynamoDB && operation == "TransactWriteItems":
		return []Fault{TransactionConflict, DroppedReply, TransactionThrottled, DynamoDBThrottle, DroppedRequest}
	case service == dynamoDB:
		return []Fault{DroppedReply, DynamoDBThrottle, DroppedRequest}
	case service == "AmazonSQS":
		return []Fault{SQSThrottle, DroppedReply, DroppedRequest}
	}
	return []Fault{DroppedReply, DroppedRequest}
}

// hangUp closes the connection without a reply.
func hangUp() { panic(http.ErrAbortHandler) }

type refusal struct {
	Type                string `json:"__type"`
	Message             string
	CancellationReasons []reason `json:",omitempty"`
}

type reason struct{ Code string }

func refuse(w http.ResponseWriter, r refusal) {
	r.Message = "injected by sqsonce"
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(r) // the caller may be dead
}

// cancellation blames one of a transaction's items, and has a reason for each, as DynamoDB does.
func (in *Injector) cancellation(request []byte, code string) refusal {
	var tx struct{ TransactItems []struct{} }
	if json.Unmarshal(request, &tx) != nil || len(tx.TransactItems) == 0 {
		return refusal{Type: "com.amazon.coral.validate#ValidationException"}
	}
	reasons := make([]reason, len(tx.TransactItems))
	for i := range reasons {
		reasons[i].Code = "None"
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	reasons[in.wire.IntN(len(reasons))].Code = code
	return refusal{Type: dynamoDBErrors + "TransactionCanceledException", CancellationReasons: reasons}
}
