package kafkastream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sqsonce/sqsonce/internal/backoff"
)

// errorPause keeps an error that every fetch repeats from making the worker spin.
const errorPause = 250 * time.Millisecond

// poll hands the next records to their partitions, without waiting for any of those.
func (w *worker) poll(ctx context.Context) {
	fetches := w.client.PollFetches(ctx)
	if ctx.Err() == nil {
		fetches.EachPartition(func(f kgo.FetchTopicPartition) { w.takeFetch(ctx, f) })
	}
	w.client.AllowRebalance()
	if fetches.Empty() && fetches.Err() != nil {
		backoff.Sleep(ctx, errorPause)
	}
}

func (w *worker) takeFetch(ctx context.Context, f kgo.FetchTopicPartition) {
	id := partitionID{f.Topic, f.Partition}
	w.mu.Lock()
	p := w.partitions[id]
	w.mu.Unlock()
	if p != nil && len(f.Records) > 0 {
		w.cfg.Health.NoteReceive()
		p.backlog.add(f.Records)
	}
	var loss *kgo.ErrDataLoss
	switch {
	case f.Err == nil:
	case errors.Is(f.Err, kerr.OffsetOutOfRange):
		w.restartAtEarliest(ctx, id)
	case errors.As(f.Err, &loss):
		w.alarm("the broker has lost records", f.Err, "partition", id.String())
	case f.Topic == "":
		w.warn("trouble with the group", f.Err)
	default:
		w.warn("could not fetch", f.Err, "partition", id.String())
	}
}

// restartAtEarliest moves a partition whose offset is gone to the first that is left. If it
// cannot, the next fetch brings it here again.
func (w *worker) restartAtEarliest(ctx context.Context, id partitionID) {
	const what = "the group's offset is out of range, so records may have expired unread"
	earliest, err := w.earliestOffset(ctx, id)
	if err != nil {
		w.alarm(what, fmt.Errorf("finding the earliest offset of %s: %w", id, err), "partition", id.String())
		return
	}
	committed := w.client.CommittedOffsets()[id.topic][id.number].Offset
	w.alarm(what, fmt.Errorf("%s was committed up to offset %d, and goes on from %d", id, committed, earliest), "partition", id.String())
	w.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{id.topic: {id.number: {Epoch: -1, Offset: earliest}}})
}

func (w *worker) earliestOffset(ctx context.Context, id partitionID) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, w.cfg.Timeout)
	defer cancel()
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition = id.number
	wanted.Timestamp = -2 // the protocol's name for the earliest
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: id.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, w.client)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, errors.New("the broker's answer does not have the partition")
	}
	found := response.Topics[0].Partitions[0]
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}
