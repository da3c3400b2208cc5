package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// savedFile, in the working directory, holds the flags that sqsonce use was given.
const savedFile = "sqsonce.json"

// A setting is a flag that can be saved, under the same name.
type setting struct {
	name  string
	value *string
}

func (t *target) settings() []setting {
	return []setting{
		{"function", &t.function}, {"stack", &t.stack}, {"consumer", &t.consumer},
		{"queue", &t.queue}, {"dlq", &t.dlq}, {"table", &t.table}, {"layout", &t.layout},
		{"region", &t.region}, {"profile", &t.profile}, {"endpoint", &t.endpoint},
	}
}

// asFlags writes the settings that have values as on a command line.
func asFlags(settings []setting) string {
	var words []string
	for _, s := range settings {
		if *s.value != "" {
			words = append(words, "--"+s.name, *s.value)
		}
	}
	return strings.Join(words, " ")
}

// readSaved returns nil if there is no file.
func readSaved() (*target, error) {
	data, err := os.ReadFile(savedFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	saved, err := parseSaved(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct the file, or delete it and run sqsonce use", savedFile, err)
	}
	return saved, nil
}

func parseSaved(data []byte) (*target, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var members map[string]any
	err = json.Unmarshal(text, &members)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + strings.Count(string(text[:syntax.ByteOffset]), "\n")
		return nil, fmt.Errorf("line %d: %w", line, syntax.Err)
	} else if err != nil {
		return nil, errors.New("it is not a JSON object")
	}
	var saved target
	var known []string
	for _, s := range saved.settings() {
		value, isText := members[s.name].(string)
		if !isText && members[s.name] != nil {
			return nil, fmt.Errorf("%q is not a string", s.name)
		}
		*s.value = strings.TrimSpace(value)
		known = append(known, s.name)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the member %q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	if saved.function != "" && saved.stack != "" {
		return nil, errors.New(`it has both "function" and "stack"`)
	}
	return &saved, nil
}

func (t *target) save() error {
	members := map[string]string{}
	for _, s := range t.settings() {
		if *s.value != "" {
			members[s.name] = *s.value
		}
	}
	var text strings.Builder
	if err := printJSON(&text, members); err != nil {
		return err
	}
	return os.WriteFile(savedFile, []byte(text.String()), 0o644)
}
