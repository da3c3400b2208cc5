package dynamostore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

// A handler reads a balance, decides, and writes it back. If another worker changes
// the account in between, the handler runs again on the new balance.
func ExampleTx_Modify() {
	url, err := awstest.Emulator()
	if err != nil {
		log.Fatal(err)
	}
	db := dynamodb.NewFromConfig(awstest.ConfigAt(url))
	store := dynamostore.NewFromClient(db, newView(db, "records"))
	accounts := newView(db, "accounts")

	type Item = map[string]types.AttributeValue
	type Entry struct {
		ID, Account string
		Cents       int
	}
	post := func(ctx context.Context, tx *dynamostore.Tx, m dedup.Message[Entry]) error {
		key := Item{"id": &types.AttributeValueMemberS{Value: m.Body.Account}}
		return tx.Modify(ctx, accounts, key, func(account Item) (Item, error) {
			balance := 0
			if stored, ok := account["cents"].(*types.AttributeValueMemberN); ok {
				cents, err := strconv.Atoi(stored.Value)
				if err != nil {
					return nil, err
				}
				balance = cents
			}
			if balance+m.Body.Cents < 0 {
				return nil, dedup.Permanent(errors.New("insufficient funds"))
			}
			account["cents"] = &types.AttributeValueMemberN{Value: strconv.Itoa(balance + m.Body.Cents)}
			return account, nil
		})
	}
	cfg := dedup.Config{Name: "ledger", Key: dedup.Field("id"), Logger: slog.New(slog.DiscardHandler)}
	consumer, err := dedup.New(cfg, dedup.Transactional(store, post))
	if err != nil {
		log.Fatal(err)
	}
	results := consumer.Process(context.Background(), deduptest.OrderedBatch(
		`{"id":"e-1","account":"ada","cents":500}`,
		`{"id":"e-2","account":"ada","cents":-300}`,
		`{"id":"e-3","account":"ada","cents":-300}`,
	))
	fmt.Println(deduptest.Outcomes(results))
	// Output: [processed processed rejected: permanent]
}
