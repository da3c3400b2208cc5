// Package bodyfit tells whether a JSON payload is meant for a handler's body type.
//
// encoding/json skips the members that a struct lacks. So an envelope that was not
// opened, or a pointer to a payload, decodes without error into an empty value.
package bodyfit

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Type is what a consumer reads from the top level of a payload.
type Type struct {
	name   string
	fields []string // the names of the struct's fields, as JSON members
	named  []string // members that the consumer's settings name
	opaque bool     // its decoder is the user's own, so fields may say nothing
}

// Of describes the type that body points to. named are the members that keys and
// other settings read.
func Of(body any, named []string, customDecoder bool) Type {
	t := reflect.TypeOf(body).Elem()
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 {
		return Type{} // it takes whatever comes, or reads nothing
	}
	opaque := customDecoder || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	return Type{name: t.String(), fields: memberNames(t), named: named, opaque: opaque}
}

// memberNames returns the members that encoding/json would put in a struct, and
// perhaps a few more.
func memberNames(t reflect.Type) (names []string) {
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-":
		case name != "":
			names = append(names, name)
		case f.IsExported() && !isEmbeddedStruct(f):
			names = append(names, f.Name)
		}
	}
	return names
}

func isEmbeddedStruct(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Anonymous && t.Kind() == reflect.Struct
}

// Checks reports whether Check can ever refuse a payload for this type.
func (t Type) Checks() bool { return t.opaque || len(t.fields) > 0 }

// Check returns an error if a JSON object is not the payload that the type was
// written for. members are its top-level names, and body is what it decoded into.
func (t Type) Check(payload []byte, members [][]byte, body any) error {
	if !t.Checks() || len(members) == 0 || t.opaque && !IsEmpty(body) {
		return nil
	}
	if s := recognise(members); s != nil && !t.readsShape(s, payload, members) {
		return fmt.Errorf("the body seems to be %s, and not the payload of a %s", s.what, t.name)
	}
	readsNone := !slices.ContainsFunc(members, t.reads)
	if t.opaque && (!readsNone || !t.namesAbsentField(payload, members)) {
		return nil // its decoder may read other names than its fields have
	}
	if readsNone {
		return fmt.Errorf("none of the body's members is a field of %s, so it seems to be another sort of message, or an unknown envelope", t.name)
	}
	if !t.readsOneBeyond(envelopeCommon, members) && t.fieldsAreNested(payload, members) {
		return fmt.Errorf("the fields of %s are nested within the body, so it seems to be an unknown envelope", t.name)
	}
	return nil
}

// IsEmpty reports whether the value that body points to is its type's zero value.
func IsEmpty(body any) bool {
	v := reflect.ValueOf(body)
	for v.Kind() == reflect.Pointer && !v.IsNil() {
		v = v.Elem()
	}
	return v.IsZero()
}

func (t Type) reads(member []byte) bool { return isOneOf(member, t.fields) || isOneOf(member, t.named) }

// readsShape reports whether the type was written for a payload of that shape. To
// share a common name with it, such as "id" or "type", is not enough.
func (t Type) readsShape(s *shape, payload []byte, members [][]byte) bool {
	if t.readsOneBeyond(s.common, members) {
		return true
	}
	present := len(t.fields) - len(t.absentFields(members))
	readsItsHeader := 2*present > len(t.fields) && (present > 1 || s.readAsItIs)
	return readsItsHeader && !t.fieldsAreNested(payload, members)
}

// readsOneBeyond reports whether the type reads a member that has none of these names.
func (t Type) readsOneBeyond(common []string, members [][]byte) bool {
	return slices.ContainsFunc(members, func(member []byte) bool { return t.reads(member) && !isOneOf(member, common) })
}

func (t Type) absentFields(members [][]byte) []string {
	return slices.DeleteFunc(slices.Clone(t.fields), func(field string) bool { return hasMember(members, field) })
}

// fieldsAreNested reports whether the payload has a member such as "data" that the
// type does not read, and names a field that its top level lacks.
func (t Type) fieldsAreNested(payload []byte, members [][]byte) bool {
	isUnreadWrapper := func(member []byte) bool { return isOneOf(member, wrapperNames) && !t.reads(member) }
	return slices.ContainsFunc(members, isUnreadWrapper) && t.namesAbsentField(payload, members)
}

// namesAbsentField reports whether the payload names, at any depth, a field that its top level lacks.
func (t Type) namesAbsentField(payload []byte, members [][]byte) bool {
	// Without backslashes, names are found in JSON that is nested as a string too.
	text := strings.ToLower(strings.ReplaceAll(string(payload), `\`, ""))
	return slices.ContainsFunc(t.absentFields(members), func(field string) bool {
		return strings.Contains(text, `"`+strings.ToLower(field)+`"`)
	})
}

// isOneOf ignores case, as encoding/json does.
func isOneOf(member []byte, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(string(member), name) })
}

func hasMember(members [][]byte, name string) bool {
	return slices.ContainsFunc(members, func(member []byte) bool { return strings.EqualFold(string(member), name) })
}
