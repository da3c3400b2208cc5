package scenario

import (
	"fmt"
	"slices"

	"github.com/sqsonce/sqsonce/internal/dev/local"
	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
)

// A Load is the size of a scenario.
type Load struct {
	Messages int // in all: resends and planted messages too
	Resends  int // copies, which SQS gives new message ids
	Items    int // SKUs or accounts
	Run      int // neighbouring messages that share an item, and so can be folded
}

func (l Load) item(i int) int { return i / l.Run % l.Items }

// A plant is a message that must end in the dead-letter queue.
type plant struct {
	what    string
	message msgfile.Message
	key     string // if it reaches the handler, and so may leave a record
}

func message(group, format string, args ...any) msgfile.Message {
	return msgfile.Message{Body: fmt.Sprintf(format, args...), GroupID: group}
}

// compose makes a scenario of healthy messages, their resends and the planted messages,
// with the checks of its records and dead letters.
func compose(name string, load Load, healthy func(i int) (key string, m msgfile.Message), conflict msgfile.Message, plants ...plant) *Scenario {
	s := &Scenario{Config: local.Config{Name: name}, plants: plants}
	keys := make([]string, load.Messages-load.Resends-len(plants)-1)
	originals := make([]msgfile.Message, len(keys))
	resent := 0
	for i := range keys {
		keys[i], originals[i] = healthy(i)
		s.First = append(s.First, originals[i])
		for ; resent < (i+1)*load.Resends/len(keys); resent++ {
			switch resent % 4 {
			case 0: // in the same batch
				s.First = append(s.First, originals[i])
			case 1: // racing it on another worker
				s.First = append(s.First, originals[max(0, i-8)])
			case 2: // a few batches later
				s.First = append(s.First, originals[max(0, i-30)])
			default:
				s.Late = append(s.Late, originals[i])
			}
		}
	}
	for i, p := range plants {
		s.First = slices.Insert(s.First, len(s.First)*(i+1)/(len(plants)+1), p.message)
	}
	s.Late = append(s.Late, conflict)
	s.keys = keys
	s.Checks = append(s.Checks,
		func(got Result) []Row {
			return recordRows(withoutMarks(withoutSteps(got.Records), name), name, s.keys, s.plants)
		},
		func(got Result) []Row { return markRows(got, name, s.Config.FIFO) },
		func(got Result) []Row { return deadLetterRows(got.DeadLetters, conflict, s.plants) })
	return s
}

func (s *Scenario) checkFirst(check func(Result) []Row) { s.Checks = slices.Insert(s.Checks, 0, check) }

// Ledger posts entries in FIFO groups, of which one is unreadable and one conflicts.
func Ledger(load Load) *Scenario {
	const entry = `{"entry_id":%q,"account":%q,"amount_cents":%d}`
	balances := map[string]int64{}
	s := compose("ledger", load, func(i int) (string, msgfile.Message) {
		key := fmt.Sprintf("e-%d", i)
		account := fmt.Sprintf("a-%d", 1+load.item(i))
		amount := int64(i*7919%5000 - 1999)
		balances["account#"+account] += amount
		return key, message(account, entry, key, account, amount)
	},
		message("a-2", entry, "e-1", "a-2", 1_000_000),
		// In the middle of a group: the entries behind it must still be posted.
		plant{"amount is not a number", message("a-2", `{"entry_id":"e-bad","account":"a-2","amount_cents":"lots"}`), "e-bad"})
	s.Config.FIFO = true
	s.checkFirst(func(got Result) []Row { return itemRows(got.Items, "balance_cents", balances) })
	return s
}

// Plant adds a message, early among the first, that reaches the handler under key and
// must be dead-lettered.
func (s *Scenario) Plant(what, key, body string) {
	m := msgfile.Message{Body: body}
	s.plants = append(s.plants, plant{what, m, key})
	s.First = slices.Insert(s.First, len(s.First)/10, m)
}
