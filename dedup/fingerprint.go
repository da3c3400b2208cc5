package dedup

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
)

// A Fingerprint says which part of a payload is hashed into its record. A later
// message with the same key and another hash is a conflict, and is rejected.
//
// The zero value hashes the whole payload, less its envelope and key fields.
// Changing the choice is safe: hashes made in different ways are not compared.
type Fingerprint struct {
	only  bool
	paths []string
	off   bool
}

// FingerprintFields hashes only these fields, named as for [Field]. Use it if
// copies of a message differ in a timestamp or trace id.
func FingerprintFields(paths ...string) Fingerprint { return Fingerprint{only: true, paths: paths} }

// NoFingerprint makes every message with a completed key a duplicate, whatever
// its payload.
func NoFingerprint() Fingerprint { return Fingerprint{off: true} }

// whole reports whether all of the payload is hashed.
func (f Fingerprint) whole() bool { return !f.only && !f.off }

// bind returns the function that fingerprints the message being read. Call it
// after everything else that can name a field, since that makes payloads JSON.
func (f Fingerprint) bind(r *reader, key Key) (func(*reading) string, error) {
	if f.off {
		return func(*reading) string { return "" }, nil
	}
	if f.only {
		// The key's fields are left out: they are known to match, and 42 must match "42".
		paths := slices.DeleteFunc(sortedSet(f.paths), func(p string) bool { return slices.Contains(key.paths, p) })
		slots, err := r.pickFields(paths...)
		if len(paths) == 0 && len(f.paths) > 0 {
			err = errors.New("it names only the key's fields; to compare nothing, use NoFingerprint")
		}
		prefix := scheme("fields", paths)
		return func(m *reading) string {
			var values []byte
			for _, slot := range slots {
				// Canonical JSON has no line feeds, and an absent field is an empty line.
				values = append(append(values, m.scanner.Value(slot).Canonical...), '\n')
			}
			return digest(prefix, values)
		}, err
	}
	prefix := "bytes:"
	if r.needsJSON {
		prefix = scheme("json", sortedSet(key.paths))
	}
	return func(m *reading) string { return digest(prefix, m.canonical) }, nil
}

func sortedSet(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }

// scheme returns the prefix for one way of hashing. It depends on the fields that
// are taken or left out, so that hashes of different fields are never compared.
func scheme(kind string, paths []string) string {
	return kind + "-" + token(strings.Join(paths, "\n"))[:8] + ":"
}

func digest(prefix string, data []byte) string {
	sum := sha256.Sum256(data)
	return string(base64.RawURLEncoding.AppendEncode(append(make([]byte, 0, 64), prefix...), sum[:]))
}
