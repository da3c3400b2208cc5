//go:build unix

package pairings

import (
	"context"
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/redis/go-redis/v9"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
	"github.com/sqsonce/sqsonce/dedup/dynamostore"
	"github.com/sqsonce/sqsonce/dedup/pgstore"
	"github.com/sqsonce/sqsonce/dedup/redisstore"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
)

// cached puts Redis in front of the store. A cache that fails is bypassed, which
// would pass any suite, so it also checks that this one was filled.
func cached[Tx any](t *testing.T, store dedup.TxStore[Tx]) dedup.TxStore[Tx] {
	options, err := redis.ParseURL(servers.Redis(t).URL)
	check(t, err)
	options.ContextTimeoutEnabled = true
	client, name := redis.NewClient(options), rand.Text()
	t.Cleanup(func() {
		defer client.Close()
		if keys, err := client.Keys(context.Background(), "*"+name+"*").Result(); len(keys) == 0 {
			t.Errorf("nothing was cached: %v", err)
		}
	})
	return redisstore.Cache(store, redisstore.CacheConfig{Client: client, Name: name, Timeout: time.Minute})
}

func TestCacheBeforePostgres(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, servers.Postgres(t))
	deduptest.TestTxStore(t, cached(t, pgstore.New(db.pool)), add, db.value)
}

func cacheBeforeDynamoDB(t *testing.T) {
	cfg := awstest.Config(t)
	counters := awstest.Table(t, cfg)
	deduptest.TestTxStore(t, cached(t, dynamostore.New(cfg, awstest.Table(t, cfg))), func(_ context.Context, tx *dynamostore.Tx, key string, n int64) error {
		tx.Update(types.Update{
			TableName:                 &counters,
			Key:                       map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: key}},
			UpdateExpression:          new("ADD n :n"),
			ExpressionAttributeValues: map[string]types.AttributeValue{":n": &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}},
		})
		return nil
	}, func(key string) int64 {
		n, _ := strconv.ParseInt(awstest.Number(t, cfg, counters, key, "n"), 10, 64) // 0 if absent
		return n
	})
}
