package main

// A mutant is the source with one guard taken out.
type mutant struct {
	guard    string
	file     string
	old, new string // old must occur exactly once
	judge    *judge
}

func mutants(sim, store *judge) []mutant {
	return []mutant{
		// Reading a record.
		{"expiry check", "dedup/record.go", "r == nil || r.Expired(now)", "r == nil", sim},
		{"owner check", "dedup/record.go", "if r.Owner == owner {", "if true {", sim},
		{"live lease check", "dedup/record.go", "r.LeaseEnd.IsZero() || now.Before(r.LeaseEnd)", "false", sim},
		{"fingerprint check", "dedup/record.go", "if differ(r.Fingerprint, fingerprint) {", "if false {", sim},
		{"cache only what completed", "dedup/cache.go", " || r.Status != StatusCompleted", "", sim},

		// Leases.
		{"lease check before the handler", "dedup/leased.go", "ctx.Err() != nil || k.timeLeft(a) <= 0", "false", sim},
		{"skew margin", "dedup/lease.go", "Add(length + k.cfg.ClockSkew)", "Add(length)", sim},
		{"cancel on a lost lease", "dedup/lease.go", "cancel(k.renew(renewing, a))", "_ = k.renew(renewing, a)", sim},
		{"doubt after a lapsed lease", "dedup/attempt.go", "p.Doubt || p.Status == StatusInProgress && p.Owner != a.owner", "p.Doubt", sim},
		{"doubt after an uncertain error", "dedup/leased.go", " || doubtful(err)", "", sim},
		{"hold on doubt", "dedup/leased.go", "claim.Doubt && k.cfg.HoldOnDoubt", "false", sim},

		// Transactions.
		{"an unknown commit is no success", "dedup/transactional.go", "Result{Outcome: Unavailable, Err: err}", "Result{Outcome: Processed}", sim},
		{"record check before rejecting", "dedup/transactional.go", "return l.fail(head, err)", "return l.judge(err, nil, head.next(StatusReleased).Failures)", sim},
		{"split a refused group", "dedup/transactional.go", "refused && len(items) > 1", "false", sim},
		{"FIFO stop within a group commit", "dedup/transactional.go", "l.Ordered && !it.moot()", "false", sim},

		// Batches.
		{"FIFO stop", "dedup/lane.go", "l.Ordered && !it.result.Ack()", "false", sim},
		{"FIFO detection", "dedup/sqsqueue/process.go", "Ordered: isFIFO(messages[0].EventSourceARN)", "Ordered: false", sim},
		{"fingerprint check between copies", "dedup/copies.go", " && c.last.fingerprint == it.fingerprint", "", sim},
		{"answer before the deadline", "dedup/batch.go", "case <-time.After(b.cfg.Margin * 3 / 10):", "", sim},
		{"a cancellation is no failure", "dedup/mode.go", "case cut != nil:", "case false:", sim},
		{"failure count across payloads", "dedup/attempt.go", "min(p.Failures, a.redeliveries)", "0", sim},
		{"attempt limit", "dedup/mode.go", "failures+1 >= k.cfg.MaxAttempts", "false", sim},

		// Dead letters.
		{"send confirmation", "dedup/lane.go", "it.index, r); err != nil {", "it.index, r); false {", sim},
		{"fresh FIFO deduplication id", "dedup/sqsqueue/deadletter.go", "rand.Text()", "cmp.Or(r.RecordID, rand.Text())", sim},

		// The outbox.
		{"commit as COMMITTED", "dedup/outbox.go", "= StatusCommitted, string(stored)", "= StatusCompleted, string(stored)", sim},
		{"an outbox never expires", "dedup/outbox.go", "string(stored), time.Time{}", "string(stored), r.Expires.Add(time.Second)", sim},
		{"COMMITTED is no duplicate", "dedup/record.go", "v = unsent", "v = completed", sim},
		{"outbox id for each message", "dedup/outbox.go", "m.item.owner, len(box.messages))", "m.item.owner, 0)", sim},
		{"outbox id stored", "dedup/outbox.go", `if o.ID == "" {`, "if false {", sim},
		{"a refused Emit stops the commit", "dedup/outbox.go", "box.err != nil || len(box.messages) == 0", "len(box.messages) == 0", sim},
		{"outbox confirmation", "dedup/outbox.go", "all...) }); err != nil {", "all...) }); false {", sim},
		{"a failed send is no failure", "dedup/lane.go", "return Result{Outcome: Unavailable, Err: err}", "return l.judge(err, nil, it.Receives-1)", sim},
		{"only a listed entry is sent", "internal/sqsapi/send.go", `true, errors.New("the queue did not confirm the message")`, "false, nil", sim},
		{"FIFO group split between calls", "internal/sqsapi/send.go", "ok && fifo {", "ok && false {", sim},
		{"FIFO stop after a failed entry", "internal/sqsapi/send.go", "if errs[line[0]] == nil {", "if true {", sim},

		// Steps.
		{"step result stored", "dedup/step.go", "next.Data = string(data)", "", sim},
		{"step completed without its result", "dedup/step.go", "if err := s.complete(ctx, a); err != nil {", "if true {", sim},
		{"a missing step result is an error", "dedup/step.go", "&result) == nil {", "&result) == nil || true {", sim},
		{"step input check", "dedup/step.go", "if step.Input != nil {", "if false {", sim},
		{"step told of doubt", "dedup/step.go", "Attempt{token(a.id), doubt}", "Attempt{token(a.id), false}", sim},
		{"a busy step is no failure", "dedup/mode.go", "case step != nil:", "case false:", sim},
		{"a step's lost lease is no failure", "dedup/step.go", "r.Outcome == Interrupted && ctx.Err() == nil", "false", sim},

		// DynamoDB's conditions. Each stays a valid expression that uses all its names.
		{"owner condition", "dedup/dynamostore/item.go", `"#o = :o"`, `"(#o = :o OR attribute_exists(#o))"`, store},
		{"lease condition", "dedup/dynamostore/item.go", `"#l = :l"`, `"(#l = :l OR attribute_exists(#l))"`, store},
		{"expiry condition", "dedup/dynamostore/item.go", `OR #e <= :now"`, `OR #e <= :now OR attribute_exists(#e)"`, store},
	}
}
