package dynamostore_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func putInto(tables ...string) func(*dynamostore.Tx) error {
	return func(tx *dynamostore.Tx) error {
		for _, table := range tables {
			tx.Put(types.Put{TableName: &table, Item: map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: "a"}}})
		}
		return nil
	}
}

func TestAMissingTableIsNamed(t *testing.T) {
	cfg := awstest.Config(t)
	present := awstest.Table(t, cfg)
	for name, c := range map[string]struct {
		records string
		data    []string
		want    string
	}{
		"the handler's":        {present, []string{"absent"}, "table absent is missing"},
		"one of the handler's": {present, []string{"absent", present, "gone"}, "table absent or gone is missing"},
		"the record table":     {"absent", []string{present}, "table absent is missing"},
	} {
		err := dynamostore.New(cfg, c.records).Commit(t.Context(), completions("r"), putInto(c.data...))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), present) || errors.Is(err, dedup.ErrRefused) {
			t.Errorf("%s: got %v; want %q, as the store's trouble", name, err, c.want)
		}
	}
}

func TestAFailedCommitNamesEveryTable(t *testing.T) {
	store := dynamostore.NewFromClient(refusingClient{err: errors.New("denied")}, "records")
	err := store.Commit(t.Context(), completions("r"), putInto("stock", "stock"))
	if want := "committing with tables records, stock: denied"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
}
