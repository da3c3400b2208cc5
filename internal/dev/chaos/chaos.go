// Package chaos injects faults into a function that runs locally: on the wire between its workers
// and the emulator, and by killing the workers.
package chaos

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// A Fault is a kind of fault. Its value labels its count in a report.
type Fault string

// The faults.
const (
	KilledAtRequest Fault = "kill -9 before a request lands"
	KilledAtReply   Fault = "kill -9 before a reply arrives"
	KilledAtAnswer  Fault = "kill -9 as the batch is answered"

	DroppedRequest       Fault = "dropped requests"
	DroppedReply         Fault = "dropped replies"
	DynamoDBThrottle     Fault = "DynamoDB throttles"
	SQSThrottle          Fault = "SQS throttles"
	TransactionConflict  Fault = "transactions cancelled by a conflict"
	TransactionThrottled Fault = "transactions cancelled by a throttle"
)

// Faults lists every Fault, in the order in which to report them.
func Faults() []Fault {
	return []Fault{
		KilledAtRequest, KilledAtReply, KilledAtAnswer,
		DroppedRequest, DroppedReply, DynamoDBThrottle, SQSThrottle, TransactionConflict, TransactionThrottled,
	}
}

// Config sets the amount of chaos.
type Config struct {
	// Seed fixes the sequence of choices. Which request meets which choice still depends on timing.
	Seed      uint64
	Rate      float64 // the share of requests that meet a fault; by default 5%
	KillEvery int     // one batch in this many loses its worker; by default 12
}

// An Injector chooses and counts the faults of one function.
//
// A run of a few messages would meet no fault by chance. So each fault on the wire fires at its
// first opportunity, and the first two batches lose their workers; only then do the rates apply.
type Injector struct {
	cfg Config

	mu       sync.Mutex
	wire     *rand.Rand
	kills    *rand.Rand
	counts   map[Fault]int
	streaks  map[string]int // by service, the faults since a request last passed
	batches  int            // begun so far
	nextKill int            // the number of the next batch to lose its worker
	requests int            // made by the last batch that ran to its end
}

// New returns an Injector.
func New(cfg Config) *Injector {
	cfg.Rate = cmp.Or(cfg.Rate, 0.05)
	cfg.KillEvery = cmp.Or(cfg.KillEvery, 12)
	return &Injector{
		cfg:     cfg,
		wire:    rand.New(rand.NewPCG(cfg.Seed, 1)),
		kills:   rand.New(rand.NewPCG(cfg.Seed, 2)),
		counts:  map[Fault]int{},
		streaks: map[string]int{},
	}
}

// Seed returns the seed.
func (in *Injector) Seed() uint64 { return in.cfg.Seed }

// Counts returns how often each fault has fired.
func (in *Injector) Counts() map[Fault]int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return maps.Clone(in.counts)
}

// choose picks and counts one of the faults that fit a request to service, or returns "" for none.
func (in *Injector) choose(service string, fit []Fault) (f Fault) {
	in.mu.Lock()
	defer in.mu.Unlock()
	unfired := slices.IndexFunc(fit, func(f Fault) bool { return in.counts[f] == 0 })
	switch {
	case unfired >= 0 && in.streaks[service] < 2: // the SDK gives up after three
		f = fit[unfired]
	case in.wire.Float64() < in.cfg.Rate:
		f = fit[in.wire.IntN(len(fit))]
	default:
		in.streaks[service] = 0
		return ""
	}
	in.streaks[service]++
	in.counts[f]++
	return f
}

// doom decides whether to kill the worker during the next batch. It returns the kind
// of kill, or "" for none, and the number of the request at which to do it.
func (in *Injector) doom() (how Fault, request int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.batches++
	if in.batches < in.nextKill {
		return "", 0
	}
	if in.batches == 1 {
		return KilledAtReply, 1
	}
	// The next kill falls on a random batch among the next run of KillEvery batches, so
	// the number of kills is not left to chance.
	every := in.cfg.KillEvery
	in.nextKill = ((in.batches-1)/every+1)*every + 1 + in.kills.IntN(every)
	switch n := in.kills.IntN(10); {
	case n == 0 || in.batches == 2:
		return KilledAtAnswer, 0
	case n <= 3:
		how = KilledAtRequest
	default:
		how = KilledAtReply // the effect without the news of it
	}
	return how, 1 + in.kills.IntN(max(1, in.requests))
}
