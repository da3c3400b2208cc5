// Package suite holds what the tests of deployments share.
package suite

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"reflect"
	"testing"
	"time"
)

// Must takes the results of a call, and ends the test if the call failed.
func Must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// Expect reports a value that is not the one wanted.
func Expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// Await waits until read returns the value wanted, and ends the test if it never does.
func Await[T any](t *testing.T, what string, read func() T, want T) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for got := read(); !reflect.DeepEqual(got, want); got = read() {
		if time.Now().After(deadline) {
			t.Fatalf("%s, after a minute:\n got %+v\nwant %+v", what, got, want)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// Run returns the standard output of a command that must succeed.
func Run(t *testing.T, command ...string) []byte {
	t.Helper()
	return Output(t, exec.CommandContext(t.Context(), command[0], command[1:]...))
}

// Output is [Run] for a command that has been prepared.
func Output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

// Decode reads JSON that must be valid.
func Decode[T any](t *testing.T, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return v
}

// DeadLetters returns the bodies that sqsonce dlq list finds, by their reason.
func DeadLetters(t *testing.T, sqsonce string, flags ...string) map[string][]string {
	t.Helper()
	out := Run(t, append([]string{sqsonce, "dlq", "list", "--json"}, flags...)...)
	listing := Decode[struct {
		Reasons []struct {
			Reason   string
			Messages []struct{ Body string }
		}
	}](t, out)
	bodies := map[string][]string{}
	for _, group := range listing.Reasons {
		for _, m := range group.Messages {
			bodies[group.Reason] = append(bodies[group.Reason], m.Body)
		}
	}
	return bodies
}
