// Package records opens the store that each reference function keeps its records in.
package records

import (
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsonce/sqsonce/dedup/dynamostore"
)

// Open returns a store on the table, with batched writes if BATCH_WRITES is true.
func Open(awsConfig aws.Config, table string) (*dynamostore.Store, error) {
	store := dynamostore.New(awsConfig, table)
	setting := os.Getenv("BATCH_WRITES")
	switch strings.ToLower(strings.TrimSpace(setting)) {
	case "", "false":
		return store, nil
	case "true":
		return store.WithBatchedWrites(), nil
	}
	return nil, fmt.Errorf("BATCH_WRITES is %q; it must be true or false", setting)
}
