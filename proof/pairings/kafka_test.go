//go:build unix

package pairings

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	random "math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/dev/emulator"
	"github.com/sqsonce/sqsonce/internal/dev/servers"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
	"github.com/sqsonce/sqsonce/internal/stream"
)

const (
	ledgerRecords    = 20_000
	ledgerPartitions = 4
	ledgerAccounts   = 40
	ledgerUpsets     = 8 // of which every fourth is an orderly exit, and the rest are kills
)

// It is not parallel, because emulators in one process share their state.
func TestKafkaLedger(t *testing.T) {
	if encoded := os.Getenv(ledgerEnvVar); encoded != "" {
		var w ledgerWorker
		check(t, json.Unmarshal([]byte(encoded), &w))
		check(t, w.runUntilSignal())
		return
	}
	db := newDatabase(t, servers.Postgres(t))
	q := newSQS(t, false)
	l := newLedger(t, servers.Kafka(t).URL)
	first := ledgerWorker{
		Broker: l.broker, Topic: l.topic, Group: "first-" + l.topic, Name: "balances",
		Database: db.url, SQS: q.Server, DeadLetters: q.DeadLetters,
	}
	first.createTable(t, db)

	// The records come in instalments, and a worker ends in the middle of each.
	workers := []*ledgerProcess{first.start(t), first.start(t)}
	for upset, instalment := range slices.Collect(slices.Chunk(l.records, ledgerRecords/ledgerUpsets)) {
		for _, w := range workers {
			eventually(t, "the worker has partitions", w.ready.Load)
		}
		eventually(t, "the group is stable", func() bool { return l.isStable(first.Group, len(workers)) })
		victim := workers[upset%2]
		before := victim.writes.Load()
		check(t, l.client.ProduceSync(t.Context(), instalment...).FirstErr())
		target := before + 1 + random.Int64N(5)
		eventually(t, "the worker is writing", func() bool { return victim.writes.Load() >= target })
		if upset%4 == 3 {
			victim.end(t, syscall.SIGTERM)
		} else {
			victim.end(t, syscall.SIGKILL)
		}
		t.Log("DEBUG", time.Now().Format(time.TimeOnly), upset, l.committed(first.Group))
		workers[upset%2] = first.start(t)
	}
	l.awaitEnd(first.Group)
	for _, w := range workers {
		eventually(t, "the worker has partitions", w.ready.Load)
		w.end(t, syscall.SIGTERM)
	}
	l.mustMatch(first.projection(t, db))
	// A kill between sending a letter and marking its record leaves a second copy.
	t.Logf("%d dead letters came for %d poison records", l.mustHaveLetters(q), len(l.poison))

	again := first
	again.Group = "again-" + l.topic
	if writes := l.readAll(again); writes != 0 {
		t.Errorf("a new group with the same name ran the handler %d times", writes)
	}
	l.mustMatch(again.projection(t, db))
	q.mustHold(t, 0, 0)

	rebuilt := first
	rebuilt.Group = "rebuilt-" + l.topic
	rebuilt.Name = "rebuilt"
	rebuilt.createTable(t, db)
	l.readAll(rebuilt)
	l.mustMatch(rebuilt.projection(t, db))
	if n := l.mustHaveLetters(q); n != len(l.poison) {
		t.Errorf("with no kills, %d dead letters came for %d poison records", n, len(l.poison))
	}
}

// A ledger is a topic, the records for it, and what they must come to.
type ledger struct {
	t             *testing.T
	broker, topic string
	client        *kgo.Client
	records       []*kgo.Record
	accounts      map[string]account
	poison        map[string]string // the reason, by payload
}

func newLedger(t *testing.T, broker string) *ledger {
	l := &ledger{t: t, broker: broker, topic: rand.Text(), accounts: map[string]account{}, poison: map[string]string{}}
	var err error
	l.client, err = kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(l.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))
	check(t, err)
	t.Cleanup(l.client.Close)
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: l.topic, NumPartitions: ledgerPartitions, ReplicationFactor: 1}}
	created, err := create.RequestWith(t.Context(), l.client)
	check(t, err)
	check(t, kerr.ErrorForCode(created.Topics[0].ErrorCode))
	eventually(t, "the broker knows the topic", func() bool {
		response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &l.topic}}}).RequestWith(t.Context(), l.client)
		return err == nil && response.Topics[0].ErrorCode == 0
	})

	var good []kgo.Record
	for id := range ledgerRecords {
		number := random.N(ledgerAccounts)
		name := fmt.Sprint("account-", number)
		r := kgo.Record{Key: []byte(name), Partition: int32(number % ledgerPartitions)}
		switch {
		case id%1000 == 100:
			r.Value = fmt.Appendf(nil, `{"id":%d,`, id)
			l.poison[string(r.Value)] = "unreadable"
		case id%1000 == 600:
			r.Value = fmt.Appendf(nil, `{"id":%d,"amount":0}`, id)
			l.poison[string(r.Value)] = "permanent"
		case id%10 == 9:
			r = good[random.N(len(good))] // a producer's retry, however late
		default:
			e := entry{ID: int64(id), Amount: 1 + random.Int64N(1000)}
			r.Value = fmt.Appendf(nil, `{"id":%d,"amount":%d}`, e.ID, e.Amount)
			l.accounts[name] = l.accounts[name].after(e)
			good = append(good, r)
		}
		l.records = append(l.records, &r)
	}
	return l
}

func (l *ledger) isStable(group string, members int) bool {
	response, err := (&kmsg.DescribeGroupsRequest{Groups: []string{group}}).RequestWith(l.t.Context(), l.client)
	check(l.t, err)
	return response.Groups[0].State == "Stable" && len(response.Groups[0].Members) == members
}

// committed returns the sum of a group's offsets.
func (l *ledger) committed(group string) (sum int64) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: l.topic}}
	for partition := range int32(ledgerPartitions) {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	response, err := request.RequestWith(l.t.Context(), l.client)
	check(l.t, err)
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			sum += max(partition.Offset, 0)
		}
	}
	return sum
}

// awaitEnd waits until every record is committed, for as long as the group makes progress.
func (l *ledger) awaitEnd(group string) {
	l.t.Helper()
	for at := l.committed(group); at < ledgerRecords; at = l.committed(group) {
		l.t.Log("DEBUG", time.Now().Format(time.TimeOnly), at)
		eventually(l.t, fmt.Sprint(group, " is past ", at), func() bool { return l.committed(group) > at })
	}
}

// readAll has one worker read the topic to its end, and returns how often its handler ran.
func (l *ledger) readAll(w ledgerWorker) int64 {
	process := w.start(l.t)
	l.awaitEnd(w.Group)
	process.end(l.t, syscall.SIGTERM)
	return process.writes.Load()
}

func (l *ledger) mustMatch(got map[string]account) {
	l.t.Helper()
	if !maps.Equal(got, l.accounts) {
		l.t.Errorf("the accounts are\n%v, want\n%v", got, l.accounts)
	}
}

// mustHaveLetters empties the dead-letter queue, and returns how many letters it had.
func (l *ledger) mustHaveLetters(q queue) (count int) {
	l.t.Helper()
	client := sqs.NewFromConfig(emulator.Config(q.Server))
	got := map[string]string{}
	for {
		messages, err := sqsapi.Receive(l.t.Context(), client, q.DeadLetters, 10, time.Minute, 0)
		check(l.t, err)
		if len(messages) == 0 {
			break
		}
		for _, m := range messages {
			letter, _ := stream.ParseLetter([]byte(*m.Body))
			got[string(letter.Record.Payload)] = deadletter.Parse(*m.MessageAttributes[deadletter.Attribute].StringValue).Reason
			check(l.t, sqsapi.Delete(l.t.Context(), client, q.DeadLetters, []string{*m.ReceiptHandle}))
			count++
		}
	}
	if !maps.Equal(got, l.poison) {
		l.t.Errorf("the dead letters are\n%v, want\n%v", got, l.poison)
	}
	return count
}
