package envelope

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sqsonce/sqsonce/internal/canon"
)

// IsBinary reports whether an SNS or SQS attribute holds bytes. It allows for custom
// labels, as in "Binary.gzip".
func IsBinary(dataType string) bool { return strings.HasPrefix(dataType, "Binary") }

// AttributeText writes numbers as keys do, so that 42.0 is 42.
func AttributeText(dataType, value string) string {
	if raw := jsontext.Value(strings.TrimSpace(value)); strings.HasPrefix(dataType, "Number") && raw.Kind() == '0' && raw.IsValid() {
		if plain, err := canon.Scalar(raw); err == nil {
			return plain
		}
	}
	return value
}
