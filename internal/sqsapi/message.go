package sqsapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// SQS's limits on one message.
const (
	MaxSize       = 1 << 20 // with its attributes
	MaxAttributes = 10
)

// A Message is what SQS is given.
type Message struct {
	Body            string
	Attributes      map[string]Attribute
	Group           string
	DeduplicationID string
	TraceHeader     string // counts towards neither limit
}

// An Attribute is an SQS message attribute.
type Attribute struct {
	DataType    string
	StringValue string
	BinaryValue []byte
}

// Text returns a String attribute.
func Text(value string) Attribute { return Attribute{DataType: "String", StringValue: value} }

// Size is what the message counts towards MaxSize.
func (m Message) Size() int {
	n := len(m.Body)
	for name, a := range m.Attributes {
		n += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return n
}

// Check refuses what SQS would refuse on any queue. Emulators let most of it through.
func (m Message) Check() error {
	switch {
	case m.Body == "":
		return errors.New("the body is missing or empty, which SQS refuses")
	case m.Size() > MaxSize:
		return fmt.Errorf("the message has %d bytes, and SQS accepts %d (1 MiB)", m.Size(), MaxSize)
	case len(m.Attributes) > MaxAttributes:
		return fmt.Errorf("the message has %d attributes, and SQS accepts %d", len(m.Attributes), MaxAttributes)
	}
	if err := checkText(m.Body); err != nil {
		return fmt.Errorf("the body %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Attributes)) {
		if err := m.Attributes[name].check(name); err != nil {
			return fmt.Errorf("attribute %.80q %w", name, err)
		}
	}
	if m.Group != "" {
		return CheckGroup(m.Group)
	}
	return nil
}

func (a Attribute) check(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	lower := strings.ToLower(name)
	if len(name) > 256 || strings.Trim(name, allowed) != "" || slices.Contains(strings.Split(name, "."), "") ||
		strings.HasPrefix(lower, "aws.") || strings.HasPrefix(lower, "amazon.") {
		return errors.New("has a name that SQS refuses")
	}
	switch kind, _, _ := strings.Cut(a.DataType, "."); kind {
	case "String", "Number":
		if a.StringValue == "" {
			return errors.New("has no stringValue")
		}
		return checkText(a.StringValue)
	case "Binary":
		if len(a.BinaryValue) == 0 {
			return errors.New("has no binaryValue")
		}
		return nil
	default:
		return fmt.Errorf("has dataType %.80q; want String, Number or Binary", a.DataType)
	}
}

func checkText(s string) error {
	if !utf8.ValidString(s) {
		return errors.New("is not valid UTF-8")
	}
	for _, r := range s {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return fmt.Errorf("contains %U, which SQS refuses", r)
		}
	}
	return nil
}

// ValidID reports whether s can be a group id or a deduplication id.
func ValidID(s string) bool {
	return s != "" && len(s) <= 128 && !strings.ContainsFunc(s, func(r rune) bool { return r < '!' || r > '~' })
}

// CheckGroup refuses a group id that SQS would.
func CheckGroup(id string) error {
	if !ValidID(id) {
		return fmt.Errorf("%.140q cannot be a message group id: SQS wants 1 to 128 ASCII letters, digits or punctuation marks", id)
	}
	return nil
}
