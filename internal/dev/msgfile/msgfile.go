// Package msgfile reads files of SQS messages: JSON Lines, a JSON array, pretty-printed objects,
// a saved Lambda event, or the output of "aws sqs receive-message".
//
// A file is accepted or refused as a whole, and an error names the line, so that
// nothing is sent from a file that SQS would refuse part of.
package msgfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// MaxFileSize bounds a file, since all of it is checked in memory before any is sent.
const MaxFileSize = 256 << 20

// A Message is one message to send.
type Message struct {
	Body       string
	Attributes map[string]Attribute
	GroupID    string // empty unless a saved event had one, or GroupBy set it
	Origin     string // where in the file it is, such as "line 3", for errors
}

// An Attribute is an SQS message attribute.
type Attribute = sqsapi.Attribute

// MaxMessageSize is SQS's limit on a message with its attributes, and on a batch.
const MaxMessageSize = sqsapi.MaxSize

// SQS returns the message as it is sent.
func (m Message) SQS() sqsapi.Message {
	return sqsapi.Message{Body: m.Body, Attributes: m.Attributes, Group: m.GroupID}
}

// ReadFile is Read for a named file. Its errors begin with the name.
func ReadFile(name string) ([]Message, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	messages, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return messages, nil
}

// Read returns the messages in r, which is UTF-8, or UTF-16 with a byte-order mark.
// A line of JSON Lines becomes a body byte for byte. An element of an array, or a value that
// spans lines, loses the white space between its tokens and is otherwise unchanged.
func Read(r io.Reader) ([]Message, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("the file is over %d MiB; split it", MaxFileSize>>20)
	}
	values, err := split(text)
	if err != nil {
		return nil, err
	}
	var messages []Message
	for _, v := range values {
		origin := fmt.Sprintf("line %d", v.line)
		saved, ok, err := savedMessages(v.text, origin)
		switch {
		case err != nil:
			return nil, err
		case ok:
			messages = append(messages, saved...)
		default:
			messages = append(messages, Message{Body: string(v.text), Origin: origin})
		}
	}
	if len(messages) == 0 {
		return nil, errors.New("the file is empty, or holds an empty list")
	}
	for _, m := range messages {
		if err := m.SQS().Check(); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Origin, err)
		}
	}
	return messages, nil
}

// A value is one JSON value, and the line on which it starts.
type value struct {
	text []byte
	line int
}

const jsonSpace = " \t\r\n"

func split(text []byte) ([]value, error) {
	var lines []value
	n := 0
	for line := range bytes.Lines(text) {
		n++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d: not UTF-8 text; save the file as UTF-8", n)
		}
		if len(bytes.TrimSpace(line)) > 0 {
			lines = append(lines, value{bytes.TrimRight(line, "\r\n"), n})
		}
	}
	switch {
	case len(lines) == 0:
		return nil, nil
	case bytes.TrimSpace(lines[0].text)[0] == '[' && json.Valid(text):
		return decodeAll(text, true)
	case !json.Valid(lines[0].text):
		return decodeAll(text, false)
	}
	for _, line := range lines {
		if err := json.Unmarshal(line.text, new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf("line %d: not valid JSON: %w", line.line, err)
		}
	}
	return lines, nil
}

// decodeAll returns the JSON values in text. If text is a single array, it returns the
// array's elements.
func decodeAll(text []byte, array bool) ([]value, error) {
	dec := json.NewDecoder(bytes.NewReader(text))
	skip := jsonSpace
	if array {
		skip += ","
		if _, err := dec.Token(); err != nil {
			return nil, err
		}
	}
	var values []value
	line := 1
	counted := 0
	for !array || dec.More() {
		rest := bytes.TrimLeft(text[dec.InputOffset():], skip)
		if len(rest) == 0 {
			break
		}
		start := len(text) - len(rest)
		line += bytes.Count(text[counted:start], []byte("\n"))
		counted = start

		var raw json.RawMessage
		if dec.Decode(&raw) != nil {
			return nil, syntaxError(rest, line)
		}
		if !array && raw[0] != '{' {
			return nil, fmt.Errorf("line %d: not valid JSON Lines: want one JSON value on each line, or one array", line)
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, raw); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		values = append(values, value{compact.Bytes(), line})
	}
	return values, nil
}

// syntaxError explains the broken value with which text begins, on the given line.
func syntaxError(text []byte, line int) error {
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && syntax.Offset > 0 {
		if below := bytes.Count(text[:syntax.Offset-1], []byte("\n")); below > 0 {
			return fmt.Errorf("line %d: not valid JSON, in the value that starts on line %d: %w", line+below, line, err)
		}
	}
	return fmt.Errorf("line %d: not valid JSON: %w", line, err)
}
