package dedup

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Different payloads can fail in turn under one key. Record.Failures is the count of
// the last of them, and Record.FailuresByPayload keeps the count of each, as
// "<tag>=<count>" separated by spaces.

// maxCountedPayloads is the most payloads whose counts a record keeps.
const maxCountedPayloads = 6

// failures returns the number of times that the attempt's message has failed before.
func (a *attempt) failures() int {
	previous := a.previous()
	if previous == nil {
		return 0
	}
	if !a.identity.conflictsWith(identityOf(previous)) {
		return previous.Failures
	}
	counts := strings.Fields(previous.FailuresByPayload)
	for _, entry := range counts {
		if count, ok := strings.CutPrefix(entry, a.identity.tag()); ok {
			n, _ := strconv.Atoi(count) // an unreadable count starts again
			return n
		}
	}
	if len(counts) > 0 && len(counts) < maxCountedPayloads {
		return 0
	}
	// The store keeps no such list, or it is full. The key's count is then capped at
	// this message's redeliveries. So a corrected message starts again, but two that
	// fail in turn cannot wipe each other's count for ever.
	return min(previous.Failures, a.redeliveries)
}

// withOwnCount returns a record's FailuresByPayload, brought up to date with its Failures.
func withOwnCount(r *Record) string {
	succeeded := r.Status == StatusCompleted || r.Status == StatusCommitted
	if succeeded || r.Failures == 0 && r.FailuresByPayload == "" {
		return ""
	}
	tag := identityOf(r).tag()
	counts := slices.DeleteFunc(strings.Fields(r.FailuresByPayload), func(entry string) bool { return strings.HasPrefix(entry, tag) })
	if r.Failures > 0 {
		counts = append(counts, fmt.Sprint(tag, r.Failures))
	}
	return strings.Join(counts[max(0, len(counts)-maxCountedPayloads):], " ")
}

func (id identity) tag() string { return token(id.fingerprint + "\n" + id.kind)[:8] + "=" }
