package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/logs"
)

// rest is how long a cache that has failed is left alone.
const rest = 5 * time.Second

// CacheConfig describes a [Cache]. Client and Name are required.
type CacheConfig struct {
	// Client must have ContextTimeoutEnabled, or Timeout could not cut a call short.
	Client redis.UniversalClient

	// Name identifies the store behind the cache, such as "prod-orders". It must be unique
	// to that store. If two stores shared a name, a key completed in one would count as
	// completed in the other.
	Name string

	// TTL is how long a completed key is cached, and so how long an operator's
	// change to its record may be overlooked. The default is 5 minutes.
	TTL time.Duration

	// Timeout bounds each call to Redis. The default is 100 ms.
	Timeout time.Duration

	// Logger is told when Redis fails. The default is as for dedup.Config.Logger.
	Logger *slog.Logger
}

// Cache returns the store with Redis in front of it. Workers then share what they know
// to be completed, and a cached duplicate needs no call to the store. Redis holds only
// records that the store has confirmed as completed, so losing Redis costs speed but
// never correctness. The result supports every mode that the store does.
func Cache[Tx any](store dedup.TxStore[Tx], cfg CacheConfig) dedup.TxStore[Tx] {
	cfg.TTL = cmp.Or(cfg.TTL, 5*time.Minute)
	cfg.Timeout = cmp.Or(cfg.Timeout, 100*time.Millisecond)
	cfg.Logger = cmp.Or(cfg.Logger, logs.Default())
	return &cache[Tx]{store: store, cfg: cfg, prefix: fmt.Sprintf("sqsonce-cache:%q:", cfg.Name)}
}

type cache[Tx any] struct {
	store     dedup.TxStore[Tx]
	cfg       CacheConfig
	prefix    string
	downUntil atomic.Int64 // Unix nanoseconds
}

func (c *cache[Tx]) Validate() error {
	switch {
	case c.store == nil:
		return errors.New("redisstore: the store behind the cache is nil")
	case c.cfg.Client == nil || c.cfg.Name == "":
		return errors.New("redisstore: CacheConfig.Client and CacheConfig.Name are required")
	case c.cfg.TTL < time.Millisecond || c.cfg.Timeout < time.Millisecond:
		return errors.New("redisstore: CacheConfig.TTL and CacheConfig.Timeout must be at least 1ms")
	case ignoresDeadlines(c.cfg.Client):
		return errors.New("redisstore: set ContextTimeoutEnabled in the options of CacheConfig.Client, or a silent Redis would hold up every message")
	}
	if s, ok := c.store.(interface{ Validate() error }); ok {
		return s.Validate()
	}
	return nil
}

// ignoresDeadlines reports whether the client is known to let a call outlast its context.
func ignoresDeadlines(client redis.UniversalClient) bool {
	switch client := client.(type) {
	case interface{ Options() *redis.Options }:
		return !client.Options().ContextTimeoutEnabled
	case interface{ Options() *redis.ClusterOptions }:
		return !client.Options().ContextTimeoutEnabled
	case interface{ Options() *redis.RingOptions }:
		return !client.Options().ContextTimeoutEnabled
	}
	return false
}

// Unwrap returns the store behind the cache.
func (c *cache[Tx]) Unwrap() dedup.Store { return c.store }

func (c *cache[Tx]) Get(ctx context.Context, ids []string) (map[string]dedup.Record, error) {
	return c.complete(ctx, ids, c.recall(ctx, ids, time.Now()))
}

// complete reads from the store the ids that are missing from records, and adds what
// it finds.
func (c *cache[Tx]) complete(ctx context.Context, ids []string, records map[string]dedup.Record) (map[string]dedup.Record, error) {
	missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return records[id].ID != "" })
	if len(missing) == 0 {
		return records, nil
	}
	found, err := c.store.Get(ctx, missing)
	if err != nil {
		return nil, err
	}
	c.remember(ctx, slices.Collect(maps.Values(found)))
	maps.Copy(records, found)
	return records, nil
}

func (c *cache[Tx]) Swap(ctx context.Context, w dedup.Write) error {
	return c.write(ctx, []dedup.Write{w}, func() error { return c.store.Swap(ctx, w) })
}

func (c *cache[Tx]) Commit(ctx context.Context, writes []dedup.Write, stage func(Tx) error) error {
	return c.write(ctx, writes, func() error { return c.store.Commit(ctx, writes, stage) })
}

// write refuses to create a record for a key that the cache knows to be completed.
// Otherwise it calls do to write to the store, and caches the completed records that
// the result reveals.
func (c *cache[Tx]) write(ctx context.Context, writes []dedup.Write, do func() error) error {
	var ids, firsts []string
	for _, w := range writes {
		ids = append(ids, w.Record.ID)
		if w.Prev == nil {
			firsts = append(firsts, w.Record.ID)
		}
	}
	if known := c.recall(ctx, firsts, writes[0].Now); len(known) > 0 {
		records, err := c.complete(ctx, ids, known)
		if err != nil {
			return err
		}
		return dedup.CheckWrites(writes, records) // never nil: the known ones are in the way
	}

	err := do()
	var shown []dedup.Record
	if mismatch, ok := errors.AsType[*dedup.MismatchError](err); ok {
		for _, r := range mismatch.Found {
			if r != nil {
				shown = append(shown, *r)
			}
		}
	} else if err == nil {
		for _, w := range writes {
			shown = append(shown, w.Record)
		}
	}
	c.remember(ctx, shown)
	return err
}

func (c *cache[Tx]) recall(ctx context.Context, ids []string, now time.Time) map[string]dedup.Record {
	records := map[string]dedup.Record{}
	if len(ids) > 0 {
		c.try(ctx, func(ctx context.Context) error {
			found, err := get(ctx, c.cfg.Client, c.prefix, ids)
			maps.Copy(records, found)
			return err
		})
	}
	maps.DeleteFunc(records, func(_ string, r dedup.Record) bool { return r.Status != dedup.StatusCompleted || r.Expired(now) })
	return records
}

func (c *cache[Tx]) remember(ctx context.Context, records []dedup.Record) {
	records = slices.DeleteFunc(records, func(r dedup.Record) bool { return r.Status != dedup.StatusCompleted })
	if len(records) > 0 {
		c.try(ctx, func(ctx context.Context) error {
			pipe := c.cfg.Client.Pipeline()
			for _, r := range records {
				pipe.Set(ctx, c.prefix+r.ID, encode(r), c.cfg.TTL)
			}
			_, err := pipe.Exec(ctx)
			return err
		})
	}
}

// try calls Redis, unless it has lately failed.
func (c *cache[Tx]) try(ctx context.Context, call func(context.Context) error) {
	until := c.downUntil.Load()
	if time.Now().UnixNano() < until {
		return
	}
	limited, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	if err := call(limited); err != nil && ctx.Err() == nil && c.downUntil.CompareAndSwap(until, time.Now().Add(rest).UnixNano()) {
		c.cfg.Logger.WarnContext(ctx, "going without the Redis cache for a while", "error", err)
	}
}
