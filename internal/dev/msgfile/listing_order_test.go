package msgfile

import "testing"

func TestLettersSentInOneMillisecondKeepTheirOrder(t *testing.T) {
	letter := func(sequence string) string {
		return `{"id":"` + sequence + `","group":"g","sent":"2026-01-02T03:04:05Z","sequence":"` + sequence + `","body":"` + sequence + `"}`
	}
	messages, err := read(`{"queue":"q","seen":3,"complete":true,"reasons":[` +
		`{"messages":[` + letter("9") + `,` + letter("11") + `]},{"messages":[` + letter("10") + `]}]}`)
	if err != nil || len(messages) != 3 || messages[0].Body != "9" || messages[1].Body != "10" {
		t.Errorf("got %+v, %v", messages, err)
	}
}

func TestOneLetterIsReadAsItsMessage(t *testing.T) {
	messages, err := read(`{"id":"1","original_id":"0","reason":"permanent","body":"{\"id\":1}"}`)
	if err != nil || len(messages) != 1 || messages[0].Body != `{"id":1}` {
		t.Errorf("got %+v, %v", messages, err)
	}
	const event = `{"id":"1","original_id":"0","reason":"refund","body":"text","cents":5}`
	if messages, err = read(event); err != nil || len(messages) != 1 || messages[0].Body != event {
		t.Errorf("an event with members of its own gave %+v, %v", messages, err)
	}
}
