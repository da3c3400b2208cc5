package dynamostore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
)

// commitFailure adds to a transaction's error the tables that may be its cause. DynamoDB
// does not say which table is missing, so a read of the record table tells it from the handler's.
func (s *Store) commitFailure(ctx context.Context, err error, writes []dedup.Write, actions []*Action) error {
	tables := []string{s.table}
	for _, a := range actions {
		if !slices.Contains(tables, a.table()) {
			tables = append(tables, a.table())
		}
	}
	if len(tables) == 1 {
		return fmt.Errorf("committing with table %s: %w", s.table, err)
	}
	if notFound(err) && len(writes) > 0 {
		switch _, readErr := s.Get(ctx, []string{writes[0].Record.ID}); {
		case readErr == nil:
			return fmt.Errorf("committing: the handler's table %s is missing: %w", strings.Join(tables[1:], " or "), err)
		case notFound(readErr):
			return fmt.Errorf("committing: the record table %s is missing: %w", s.table, err)
		}
	}
	return fmt.Errorf("committing with tables %s: %w", strings.Join(tables, ", "), err)
}

func notFound(err error) bool {
	_, ok := errors.AsType[*types.ResourceNotFoundException](err)
	return ok
}

func (a *Action) table() string {
	switch it := a.item; {
	case it.Put != nil:
		return aws.ToString(it.Put.TableName)
	case it.Update != nil:
		return aws.ToString(it.Update.TableName)
	case it.Delete != nil:
		return aws.ToString(it.Delete.TableName)
	default:
		return aws.ToString(it.ConditionCheck.TableName)
	}
}
