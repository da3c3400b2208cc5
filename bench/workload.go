package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

const defaultDelay = 5 * time.Millisecond

// A workload is one kind of batch, for one of the reference functions.
type workload struct {
	name     string
	function string
	batch    int
	items    int // SKUs or accounts over which a batch is spread
	groups   int // 0 for a standard queue

	duplicates  int  // percent of each batch that another process has already done
	redelivered bool // the receive count is 2
	cold        bool // each batch gets a new process
	batchedToo  bool // the contenders with batched writes take part
	delay       time.Duration
	sweep       bool // a variation, which is run only on request
}

// The workloads of a default run.
const (
	leased10    = "leased, batch of 10"
	leased100   = "leased, batch of 100"
	separate    = "separate items, batch of 10"
	hotItem     = "hot item, batch of 100"
	fifoLeased  = "FIFO leased, 10 groups"
	fifoLedger  = "FIFO ledger, 10 in a group"
	fifoGroup   = "FIFO leased, 10 in a group"
	cold100     = "cold process, first batch of 100"
	redelivered = "10 redelivered duplicates"
	coldStart   = "start to first response"
)

func workloads() []workload {
	all := []workload{
		{name: leased10, function: "payments", batch: 10, batchedToo: true},
		{name: separate, function: "inventory", batch: 10, items: 10},
		{name: fifoLedger, function: "ledger", batch: 10, items: 1, groups: 1},
		{name: leased100, function: "payments", batch: 100, batchedToo: true},
		{name: cold100, function: "payments", batch: 100, cold: true, batchedToo: true},
		{name: fifoGroup, function: "payments", batch: 10, groups: 1},
		{name: hotItem, function: "inventory", batch: 100, items: 1},
		{name: fifoLeased, function: "payments", batch: 10, groups: 10},
		{name: redelivered, function: "payments", batch: 10, duplicates: 100, redelivered: true},
		{name: coldStart, function: "payments", batch: 1, cold: true},
	}
	for i := range all {
		all[i].delay = defaultDelay
	}
	for _, base := range all[:3] {
		for _, delay := range []time.Duration{time.Millisecond, 20 * time.Millisecond} {
			w := base
			w.name = fmt.Sprintf("%s; delay %v", w.name, delay)
			w.delay = delay
			w.batchedToo = false
			w.sweep = true
			all = append(all, w)
		}
	}
	for _, base := range all[:2] {
		for _, share := range []int{10, 50, 100} {
			w := base
			w.name = fmt.Sprintf("%s; %d%% resent", w.name, share)
			w.duplicates = share
			w.batchedToo = false
			w.sweep = true
			all = append(all, w)
		}
	}
	return all
}

// timed returns how many batches are timed.
func (w workload) timed(base int) int {
	switch {
	case w.cold:
		return max(1, base/4)
	case w.batch >= 100:
		return max(1, base/2)
	}
	return base
}

// warmUp returns how many batches come first. Node's compiler needs thousands of messages.
func (w workload) warmUp(base int, c contender) int {
	switch {
	case w.cold:
		return 1
	case c.name == typeScript:
		return max(1, 100*base/w.batch)
	}
	return max(1, 10*base/w.batch)
}

// amount differs between neighbours, so that a lost message and a doubled one do not cancel out.
func amount(round, i int) int { return 1 + (round*101+i)%997 }

// event returns the first n messages of a round's batch.
func (w workload) event(round, n int) []byte {
	bodies := make([]string, n)
	for i := range bodies {
		id := fmt.Sprintf("%d-%d", round, i)
		switch w.function {
		case "payments":
			bodies[i] = fmt.Sprintf(`{"order_id":"o-%s","amount_cents":%d}`, id, amount(round, i))
		case "inventory":
			bodies[i] = fmt.Sprintf(`{"order_id":"o-%s","sku":"s-%d","quantity":%d}`, id, i%w.items, amount(round, i))
		case "ledger":
			bodies[i] = fmt.Sprintf(`{"entry_id":"e-%s","account":"a-%d","amount_cents":%d}`, id, i%w.items, amount(round, i))
		}
	}
	event := deduptest.SQSEvent(bodies...)
	for i := range event.Records {
		r := &event.Records[i]
		if w.groups > 0 {
			r.EventSourceARN += ".fifo"
			r.Attributes["MessageGroupId"] = strconv.Itoa(i % w.groups)
		}
		if w.redelivered {
			r.Attributes["ApproximateReceiveCount"] = "2"
		}
	}
	data, _ := json.Marshal(event) // strings always marshal
	return data
}
