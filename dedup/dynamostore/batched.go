package dynamostore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
)

// maxBatchedText keeps a large record from slowing the others, or overfilling a request.
const maxBatchedText = 64 << 10

// WithBatchedWrites returns a Store for the same table whose concurrent claims and
// completions share BatchExecuteStatement requests, 25 to a request. Records and
// guarantees are the same, so stores with and without it can share a table.
//
// The role needs dynamodb:PartiQLInsert and dynamodb:PartiQLUpdate as well. If the call
// is denied or unknown, the client lacks the method, or the table is given by its ARN,
// the Store warns once through [slog.Default] and uses single writes.
//
// A write over another attempt's record is still a single put, since only a put drops
// attributes that Powertools or a later release left there. So is a record of over 64 KB.
// A claim that meets a record costs a read as well, which the claims of one request share.
//
// It has been tested on emulators, and not on AWS.
func (s *Store) WithBatchedWrites() *Store {
	c := *s
	client, _ := s.client.(statementClient)
	c.batcher = &batcher{store: &c, client: client, statements: statements{table: s.table, names: s.names}}
	return &c
}

// A statementClient is apart from [Client], so that a Client need not have its method.
type statementClient interface {
	BatchExecuteStatement(context.Context, *dynamodb.BatchExecuteStatementInput, ...func(*dynamodb.Options)) (*dynamodb.BatchExecuteStatementOutput, error)
}

// batchable reports whether a statement would leave the same item as a put. An UPDATE
// can remove only the attributes that it names, and another owner's record may have
// some from Powertools or a later release. So it replaces only its owner's own record.
func batchable(w dedup.Write) bool {
	if len(w.Record.Data)+len(w.Record.Outbox)+len(w.Record.Steps) > maxBatchedText {
		return false
	}
	return w.Prev == nil || (w.Prev.Owner != "" && w.Prev.Owner == w.Record.Owner)
}

// A batcher makes a Store's writes as statements, and acts on the reply to each.
type batcher struct {
	store      *Store
	client     statementClient // nil if the Store's client lacks the method
	statements statements
	queue      queue
	stopped    atomic.Bool
}

// swap makes the write. A request goes on after a caller has left, so the write that
// withdraws a claim can arrive before that claim. It is then made again afterwards.
func (b *batcher) swap(ctx context.Context, w dedup.Write) error {
	claimEnded := b.queue.strayClaimBefore(w)
	err := b.write(ctx, w)
	if _, mismatch := errors.AsType[*dedup.MismatchError](err); !mismatch || claimEnded == nil {
		return err
	}
	select {
	case <-claimEnded:
		return b.write(ctx, w)
	case <-ctx.Done():
		return err
	}
}

func (b *batcher) write(ctx context.Context, w dedup.Write) error {
	if b.client == nil {
		b.stop(ctx, "the client has no method BatchExecuteStatement")
	} else if strings.HasPrefix(b.store.table, "arn:") {
		// The name alone could mean another table, in the caller's own account.
		b.stop(ctx, "a statement cannot name a table by its ARN")
	}
	for try := 1; !b.stopped.Load(); try++ {
		r := b.execute(ctx, w)
		if r.err != nil {
			return fmt.Errorf("writing to table %s: %w", b.store.table, r.err)
		}
		if r.alone {
			break
		}
		if r.refusal == nil {
			return nil
		}
		if !transient(r.refusal.Code) || !pause(ctx, try, w.Record.ID) {
			return b.refused(ctx, w, r.refusal)
		}
	}
	return b.store.swapAlone(ctx, w)
}

// execute puts the write in a request, and waits for its own reply.
func (b *batcher) execute(ctx context.Context, w dedup.Write) reply {
	if err := ctx.Err(); err != nil {
		return reply{err: err}
	}
	c := &call{ctx: ctx, write: w, statement: b.statements.of(w), reply: make(chan reply, 1)}
	req, opened := b.queue.join(c)
	if opened {
		go b.send(req)
	}
	select {
	case r := <-c.reply:
		return r
	case <-ctx.Done():
		b.queue.leave(req, c)
		return reply{err: ctx.Err()}
	}
}

func transient(code types.BatchStatementErrorCodeEnum) bool {
	switch string(code) {
	case "ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded", "TransactionConflict", "InternalServerError":
		return true
	}
	return false
}

// refused finishes a write whose statement was refused.
func (b *batcher) refused(ctx context.Context, w dedup.Write, refusal *types.BatchStatementError) error {
	switch string(refusal.Code) {
	case "ConditionalCheckFailed":
		return b.store.mismatch(ctx, map[string]item{w.Record.ID: refusal.Item})
	case "DuplicateItem":
		return b.duplicate(ctx, w, refusal.Item)
	case "AccessDenied":
		b.stop(ctx, "a statement was denied; the role needs dynamodb:PartiQLInsert and dynamodb:PartiQLUpdate")
		return b.store.swapAlone(ctx, w)
	case "ValidationError":
		err := b.store.swapAlone(ctx, w)
		if err == nil {
			b.stop(ctx, "a statement was refused as invalid, though its record was not")
		}
		return err
	}
	return fmt.Errorf("writing to table %s: %s: %s", b.store.table, refusal.Code, aws.ToString(refusal.Message))
}

// duplicate finishes an INSERT that met an item. If that item has expired, has gone or
// could not be read, the conditional put decides.
func (b *batcher) duplicate(ctx context.Context, w dedup.Write, old item) error {
	stored, err := b.store.names.Decode(old)
	if len(old) == 0 || err != nil || stored.Expired(w.Now) {
		return b.store.swapAlone(ctx, w)
	}
	return &dedup.MismatchError{Found: map[string]*dedup.Record{w.Record.ID: &stored}}
}

// stop turns to single writes for good, and says so the first time.
func (b *batcher) stop(ctx context.Context, reason string) {
	if b.stopped.CompareAndSwap(false, true) {
		slog.WarnContext(ctx, "batched writes are off; using single writes", "table", b.store.table, "reason", reason)
	}
}
