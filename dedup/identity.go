package dedup

import (
	"fmt"
	"strings"
)

// An identity is what tells apart two messages that have the same key. Each part is
// "<scheme>:<value>" or empty, as in a [Record].
type identity struct{ fingerprint, kind string }

func identityOf(r *Record) identity { return identity{r.Fingerprint, r.Kind} }

// conflictsWith reports whether the two are known to be different messages.
func (id identity) conflictsWith(other identity) bool {
	return differ(id.fingerprint, other.fingerprint) || differ(id.kind, other.kind)
}

// differ reports whether two values are known to be different, which they can be
// only under the same scheme. An empty value has no scheme.
func differ(a, b string) bool {
	if a == b {
		return false
	}
	schemeA, _, _ := strings.Cut(a, ":")
	schemeB, _, _ := strings.Cut(b, ":")
	return schemeA == schemeB
}

// conflictResult rejects a message whose key was first used by another.
func (id identity) conflictResult(first identity) Result {
	if !differ(id.kind, first.kind) {
		return rejection(ReasonConflict, ErrConflict)
	}
	_, firstKind, _ := strings.Cut(first.kind, ":")
	_, secondKind, _ := strings.Cut(id.kind, ":")
	return rejection(ReasonConflict, kindConflict{firstKind, secondKind})
}

// A kindConflict is an [ErrConflict] between messages of different kinds.
type kindConflict struct{ first, second string }

func (e kindConflict) Error() string {
	return fmt.Sprintf("the key was already used by a message of kind %q, and this one is of kind %q; "+
		"if each should have its own effect, put the kind in the key, as in dedup.Field(\"id\").And(dedup.Kind())", e.first, e.second)
}

func (kindConflict) Unwrap() error { return ErrConflict }
