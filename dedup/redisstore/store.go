// Package redisstore keeps idempotency records in Redis or Valkey, or uses it
// as a shared [Cache] in front of another store.
//
// Redis replicates after it has answered, may lose its last writes in a restart, and
// may evict keys. In each case it can forget a lease or a success. The effect then
// runs again, and the handler is not told that it may have run before. For money or
// stock, use Redis only as a Cache.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sqsonce/sqsonce/dedup"
)

// A Store serves leased handlers and steps. Each record is a JSON string under
// the key "sqsonce:" + its id, and each call touches one key, so it suits a cluster.
type Store struct{ client redis.UniversalClient }

var _ dedup.Store = (*Store)(nil)

// New returns a Store on the client, which must not read from replicas.
func New(client redis.UniversalClient) *Store { return &Store{client} }

// Validate reports what was wrong with New's argument. [dedup.New] calls it.
func (s *Store) Validate() error {
	if s.client == nil {
		return errors.New("redisstore: the client is nil")
	}
	return nil
}

const recordPrefix = "sqsonce:"

// Get implements [dedup.Store].
func (s *Store) Get(ctx context.Context, ids []string) (map[string]dedup.Record, error) {
	return get(ctx, s.client, recordPrefix, ids)
}

// swap returns 1 if it wrote the record. If the write's condition failed, it returns
// the stored record, or 0 if there is none.
var swap = redis.NewScript(`
local next, ttl, now, owner, status, lease = unpack(ARGV)
local raw = redis.call('GET', KEYS[1])
local old = raw and cjson.decode(raw)
local holds
if status then
	holds = old and old.status == status and (old.owner or '') == owner and (old.in_progress_expiration or 0) == tonumber(lease)
else
	holds = not old or old.expiration and old.expiration <= tonumber(now)
end
if not holds then return raw or 0 end
if ttl == '0' then redis.call('SET', KEYS[1], next) else redis.call('SET', KEYS[1], next, 'EX', ttl) end
return 1`)

// Swap implements [dedup.Store] with one script, which Redis runs atomically.
func (s *Store) Swap(ctx context.Context, w dedup.Write) error {
	var ttl int64
	if !w.Record.Expires.IsZero() {
		// The TTL is relative and has an hour to spare, so that only the workers' clocks
		// decide when a record has expired.
		ttl = int64((max(w.Record.Expires.Sub(w.Now), 0) + time.Hour).Seconds())
	}
	args := []any{encode(w.Record), ttl, w.Now.Unix()}
	if w.Prev != nil {
		args = append(args, w.Prev.Owner, string(w.Prev.Status), toStored(*w.Prev).LeaseEnd)
	}
	reply, err := swap.Run(ctx, s.client, []string{recordPrefix + w.Record.ID}, args...).Result()
	if err != nil {
		return fmt.Errorf("writing to Redis: %w", err)
	}
	if reply == int64(1) {
		return nil
	}
	var found *dedup.Record
	if raw, ok := reply.(string); ok {
		r, err := decode(w.Record.ID, raw)
		if err != nil {
			return err
		}
		found = &r
	}
	return &dedup.MismatchError{Found: map[string]*dedup.Record{w.Record.ID: found}}
}

// get reads keys in one round trip to each node.
func get(ctx context.Context, client redis.UniversalClient, prefix string, ids []string) (map[string]dedup.Record, error) {
	pipe := client.Pipeline()
	replies := make([]*redis.StringCmd, len(ids))
	for i, id := range ids {
		replies[i] = pipe.Get(ctx, prefix+id)
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, fmt.Errorf("reading from Redis: %w", err)
	}
	records := make(map[string]dedup.Record, len(ids))
	for i, reply := range replies {
		raw, err := reply.Result()
		if errors.Is(err, redis.Nil) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("reading from Redis: %w", err)
		}
		records[ids[i]], err = decode(ids[i], raw)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}
