package stream

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Bytes are a JSON string if they are text that SQS accepts, and otherwise {"base64": "…"}.
type Bytes []byte

type binary struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (b Bytes) MarshalJSON() ([]byte, error) {
	if utf8.Valid(b) && !bytes.ContainsAny(b, "\uFFFE\uFFFF") {
		return json.Marshal(string(b))
	}
	return json.Marshal(binary{b})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (b *Bytes) UnmarshalJSON(raw []byte) error {
	if bytes.HasPrefix(raw, []byte("{")) {
		var v binary
		err := json.Unmarshal(raw, &v)
		*b = v.Base64
		return err
	}
	var text string
	err := json.Unmarshal(raw, &text)
	*b = Bytes(text)
	return err
}
