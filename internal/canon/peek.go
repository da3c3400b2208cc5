package canon

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// PeekString returns the first string at a path of names, and reads no further. It is
// quick, but the rest of the document may be invalid or contradict it, so the caller
// must still Scan before it acts on the value.
func (s *Scanner) PeekString(data []byte, names []string) (value string, ok bool) {
	s.in = *bytes.NewBuffer(data)
	s.dec.Reset(&s.in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, name := range names {
		if !s.enterMember(name) {
			return "", false
		}
	}
	token, err := s.dec.ReadToken()
	if err != nil || token.Kind() != '"' {
		return "", false
	}
	return token.String(), true
}

// enterMember reads an object up to the value of that member. It misses a name that
// is written with escapes.
func (s *Scanner) enterMember(name string) bool {
	if token, err := s.dec.ReadToken(); err != nil || token.Kind() != '{' {
		return false
	}
	for s.dec.PeekKind() == '"' {
		quoted, err := s.dec.ReadValue()
		if err != nil {
			return false
		}
		if string(quoted[1:len(quoted)-1]) == name && bytes.IndexByte(quoted, '\\') < 0 {
			return true
		}
		if s.dec.SkipValue() != nil {
			return false
		}
	}
	return false
}
