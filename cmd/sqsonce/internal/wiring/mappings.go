package wiring

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

type mapping = types.EventSourceMappingConfiguration

// Mappings lists all the event source mappings in the Region. Listing them for one
// function would miss those of its aliases.
func Mappings(ctx context.Context, client *lambda.Client) ([]types.EventSourceMappingConfiguration, error) {
	var all []mapping
	for p := lambda.NewListEventSourceMappingsPaginator(client, &lambda.ListEventSourceMappingsInput{}); p.HasMorePages(); {
		page, err := p.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list event source mappings: %w", err)
		}
		all = append(all, page.EventSourceMappings...)
	}
	return all, nil
}

// Invokes reports whether m invokes function: a name or an ARN, with or without a qualifier.
func Invokes(m mapping, function string) bool {
	have := FunctionOf(m)
	if strings.Contains(function, ":function:") {
		have = aws.ToString(m.FunctionArn)
	}
	return have == function || strings.HasPrefix(have, function+":")
}

// FunctionOf returns what m invokes, as NAME or NAME:QUALIFIER.
func FunctionOf(m mapping) string { return withoutARN(aws.ToString(m.FunctionArn)) }

// Unqualified returns the bare name in a function's name or ARN.
func Unqualified(function string) string {
	name, _, _ := strings.Cut(withoutARN(function), ":")
	return name
}

// SameFunction reports whether two names or ARNs have the same bare name.
func SameFunction(a, b string) bool { return Unqualified(a) == Unqualified(b) }

func withoutARN(function string) string {
	if _, name, isARN := strings.Cut(function, ":function:"); isARN {
		return name
	}
	return function
}
