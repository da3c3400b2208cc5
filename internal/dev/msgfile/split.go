package msgfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"
)

// A value is one JSON value, and the line on which it starts.
type value struct {
	text []byte
	line int
}

const jsonSpace = " \t\r\n"

func checkEncoding(text []byte) error {
	for line := range filledLines(text) {
		if !utf8.Valid(line.text) || bytes.IndexByte(line.text, 0) >= 0 {
			return fmt.Errorf("line %d: not UTF-8 text; save the file as UTF-8", line.line)
		}
	}
	return nil
}

// filledLines yields the lines that are not blank, without their endings.
func filledLines(text []byte) iter.Seq[value] {
	return func(yield func(value) bool) {
		n := 0
		for line := range bytes.Lines(text) {
			n++
			if len(bytes.TrimSpace(line)) > 0 && !yield(value{bytes.TrimRight(line, "\r\n"), n}) {
				return
			}
		}
	}
}

// split yields a file's values, in whichever layout its first line shows. Its caller must stop at an error.
func split(text []byte) iter.Seq2[value, error] {
	var first []byte
	for line := range filledLines(text) {
		first = line.text
		break
	}
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(first), []byte("[")) && json.Valid(text):
		return decodeAll(text, true)
	case first != nil && !json.Valid(first):
		return decodeAll(text, false)
	}
	return func(yield func(value, error) bool) {
		for line := range filledLines(text) {
			var err error
			if !json.Valid(line.text) {
				err = syntaxError(line.text, line.line)
			}
			if !yield(line, err) {
				return
			}
		}
	}
}

// decodeAll yields the JSON values in text. If text is a single array, it yields the
// array's elements.
func decodeAll(text []byte, array bool) iter.Seq2[value, error] {
	return func(yield func(value, error) bool) {
		dec := json.NewDecoder(bytes.NewReader(text))
		skip := jsonSpace
		if array {
			skip += ","
			_, _ = dec.Token() // the opening bracket of an array that is known to be valid
		}
		line := 1
		counted := 0
		for !array || dec.More() {
			rest := bytes.TrimLeft(text[dec.InputOffset():], skip)
			if len(rest) == 0 {
				return
			}
			start := len(text) - len(rest)
			line += bytes.Count(text[counted:start], []byte("\n"))
			counted = start

			var raw json.RawMessage
			var compact bytes.Buffer
			var err error
			switch {
			case dec.Decode(&raw) != nil:
				err = syntaxError(rest, line)
			case !array && raw[0] != '{':
				err = fmt.Errorf("line %d: not valid JSON Lines: want one JSON value on each line, or one array", line)
			default:
				err = json.Compact(&compact, raw)
			}
			if !yield(value{compact.Bytes(), line}, err) {
				return
			}
		}
	}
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
