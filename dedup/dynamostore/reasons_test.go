package dynamostore_test

import (
	"context"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
)

// A refusingClient answers every transaction with one error.
type refusingClient struct {
	dynamostore.Client
	err error
}

func (c refusingClient) TransactWriteItems(context.Context, *dynamodb.TransactWriteItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error) {
	return nil, c.err
}

// commitAgainst commits a record, and an action for each Else, to a client that gives answer.
func commitAgainst(t *testing.T, answer error, otherwise ...error) error {
	store := dynamostore.NewFromClient(refusingClient{err: answer}, "records")
	return store.Commit(t.Context(), completions("r"), func(tx *dynamostore.Tx) error {
		for _, err := range otherwise {
			tx.Update(types.Update{}).Else(err)
		}
		return nil
	})
}

func cancelledFor(codes ...string) error {
	cancel := new(types.TransactionCanceledException)
	for _, code := range codes {
		cancel.CancellationReasons = append(cancel.CancellationReasons, types.CancellationReason{Code: aws.String(code)})
	}
	return cancel
}

func TestATransactionInProgressIsNoCommit(t *testing.T) {
	inProgress := new(types.TransactionInProgressException)
	err := commitAgainst(t, inProgress)
	if !errors.Is(err, inProgress) || errors.Is(err, dedup.ErrRefused) || errors.Is(err, dedup.ErrContention) {
		t.Errorf("got %v, want an error that leaves the outcome unknown", err)
	}
}

func TestElseAppliesOnlyToAFailedCondition(t *testing.T) {
	for _, otherwise := range []error{dedup.ErrIgnore, dedup.ErrContention} {
		for code, applies := range map[string]bool{"ConditionalCheckFailed": true, "ValidationError": false, "ItemCollectionSizeLimitExceeded": false} {
			err := commitAgainst(t, cancelledFor("None", code), otherwise)
			if err == nil || errors.Is(err, otherwise) != applies {
				t.Errorf("%s with Else(%v) gave %v", code, otherwise, err)
			}
		}
	}
}

func TestALostRaceOutranksAnEarlierRefusal(t *testing.T) {
	err := commitAgainst(t, cancelledFor("None", "ConditionalCheckFailed", "ConditionalCheckFailed"), dedup.ErrIgnore, dedup.ErrContention)
	if !errors.Is(err, dedup.ErrContention) || errors.Is(err, dedup.ErrIgnore) {
		t.Errorf("got %v, want only contention", err)
	}
}
