package standin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func newServer() *Server { return New(func(time.Time) error { return nil }) }

func call(s *Server, operation, body string) string {
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	req.Header.Set("X-Amz-Target", "DynamoDB_20120810."+operation)
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, req)
	return reply.Body.String()
}

func put(id string) string {
	return `{"TableName":"t","Item":{"id":{"S":"` + id + `"}},"ConditionExpression":"attribute_not_exists(id) OR (attribute_exists(#n) AND #n < :n)",
		"ExpressionAttributeNames":{"#n":"n"},"ExpressionAttributeValues":{":n":{"N":"9"}},"ReturnValuesOnConditionCheckFailure":"ALL_OLD"}`
}

func take(n string) string {
	return `{"TableName":"t","Key":{"id":{"S":"a"}},"UpdateExpression":"ADD n :minus","ConditionExpression":"n >= :n",
		"ExpressionAttributeValues":{":n":{"N":"` + n + `"},":minus":{"N":"-` + n + `"}}}`
}

func insert(id string) string {
	return `{"Statement":"INSERT INTO \"t\" VALUE {'id': ?}","Parameters":[{"S":"` + id + `"}]}`
}

func update(where string) string {
	return `{"Statements":[{"Statement":"UPDATE \"t\" SET \"n\" = ? REMOVE \"x\" WHERE \"id\" = ? AND ` + where + `","Parameters":[{"N":"1"},{"S":"a"}]}]}`
}

func TestConditionsAreEnforcedAndBilled(t *testing.T) {
	for _, c := range []struct {
		name, operation, body, reply string
		items                        int
		n                            string // of the item that was there at first
		writeUnits, readUnits        float64
	}{
		{"new put", "PutItem", put("b"), "{}", 2, "10", 1, 0},
		{"large put", "PutItem", put(strings.Repeat("b", 1500)), "{}", 2, "10", 2, 0},
		{"refused put", "PutItem", put("a"), `"n":{"N":"10"}`, 1, "10", 1, 0},
		{"update", "UpdateItem", take("10"), "{}", 1, "0", 1, 0},
		{"refused update", "UpdateItem", take("11"), "ConditionalCheckFailed", 1, "10", 1, 0},
		{"transaction", "TransactWriteItems", `{"TransactItems":[{"Put":` + put("b") + `},{"Update":` + take("3") + `}]}`, "{}", 2, "7", 4, 0},
		{"cancelled transaction", "TransactWriteItems", `{"TransactItems":[{"Put":` + put("b") + `},{"Update":` + take("11") + `}]}`, "TransactionCanceled", 1, "10", 4, 0},
		{"inserts", "BatchExecuteStatement", `{"Statements":[` + insert("a") + `,` + insert("b") + `]}`, "DuplicateItem", 2, "10", 2, 0},
		{"statement", "BatchExecuteStatement", update(`\"x\" IS MISSING`), "Responses", 1, "1", 1, 0},
		{"refused statement", "BatchExecuteStatement", update(`\"n\" IS MISSING`), "ConditionalCheckFailed", 1, "10", 1, 0},
		{"get", "GetItem", `{"TableName":"t","Key":{"id":{"S":"a"}}}`, `"N":"10"`, 1, "10", 0, 0.5},
		{"gets", "BatchGetItem", `{"RequestItems":{"t":{"Keys":[{"id":{"S":"a"}},{"id":{"S":"b"}}],"ConsistentRead":true}}}`, `"N":"10"`, 1, "10", 0, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newServer()
			s.Put("t", Item{"id": {S: "a"}, "n": {N: "10"}})
			reply := call(s, c.operation, c.body)
			if !strings.Contains(reply, c.reply) {
				t.Errorf("the reply is %s, want one with %s", reply, c.reply)
			}
			n := s.items[address{"t", "a"}]["n"].N
			if len(s.items) != c.items || n != c.n {
				t.Errorf("there are %d items and n is %s, want %d and %s", len(s.items), n, c.items, c.n)
			}
			usage, err := s.Take()
			if err != nil || usage.WriteUnits != c.writeUnits || usage.ReadUnits != c.readUnits {
				t.Errorf("the usage is %+v, %v; want %v + %v units", usage, err, c.writeUnits, c.readUnits)
			}
		})
	}
}

func TestWhatIsNotUnderstoodIsAFault(t *testing.T) {
	for operation, body := range map[string]string{
		"Scan":                  `{}`,
		"PutItem":               `{"Item":{"id":{"S":"a"}},"ConditionExpression":"begins_with(id, :a)"}`,
		"UpdateItem":            `{"Key":{"id":{"S":"a"}},"UpdateExpression":"REMOVE n"}`,
		"BatchExecuteStatement": update(`\"n\" > 1`),
	} {
		s := newServer()
		call(s, operation, body)
		_, err := s.Take()
		if err == nil {
			t.Errorf("%s %s was accepted", operation, body)
		}
	}
}

func TestOverlappingRequestsAreOneRoundTrip(t *testing.T) {
	var s *Server
	overlapped := false
	s = New(func(time.Time) error {
		if !overlapped {
			overlapped = true
			call(s, "PutItem", put("b"))
		}
		return nil
	})
	call(s, "PutItem", put("a"))
	call(s, "PutItem", put("c"))
	usage, err := s.Take()
	if err != nil || usage.Requests != 3 || usage.Series != 2 {
		t.Errorf("the usage is %+v, %v; want 3 requests, 2 in series", usage, err)
	}
}
