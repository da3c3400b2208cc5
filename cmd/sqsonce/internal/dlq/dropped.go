package dlq

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Dropped is the reason of a message in which a stream's mapping says that it gave up on records.
const Dropped = "dropped"

// A Span is a run of records that a mapping gave up on. Only their stream has them.
type Span struct {
	Stream string `json:"stream,omitempty"`
	Shard  string `json:"shard"` // or "<topic>-<partition>"
	First  string `json:"first"`
	Last   string `json:"last"`
}

// A failureNotice is what Lambda sends to a mapping's on-failure destination.
type failureNotice struct {
	RequestContext     struct{ FunctionARN, Condition string }
	KinesisBatchInfo   *shardBatch
	DDBStreamBatchInfo *shardBatch
	KafkaBatchInfo     *kafkaBatch
}

type shardBatch struct{ StreamARN, ShardID, StartSequenceNumber, EndSequenceNumber string }

type kafkaBatch struct {
	EventSourceARN string
	RecordsInfo    map[string]struct{ FirstRecordOffset, LastRecordOffset json.RawMessage } // strings or numbers
}

// readDropped fills in the letter from its body, if that is a mapping's notice.
func (l *Letter) readDropped() {
	body := l.Body
	var sns struct{ Type, Message string }
	if json.Unmarshal([]byte(body), &sns) == nil && sns.Type == "Notification" {
		body = sns.Message
	}
	var n failureNotice
	if json.Unmarshal([]byte(body), &n) != nil {
		return
	}
	switch shard, kafka := cmp.Or(n.KinesisBatchInfo, n.DDBStreamBatchInfo), n.KafkaBatchInfo; {
	case shard != nil:
		l.Spans = []Span{{shard.StreamARN, shard.ShardID, shard.StartSequenceNumber, shard.EndSequenceNumber}}
	case kafka != nil:
		l.Spans = kafka.spans()
	default:
		return
	}
	l.Reason = Dropped
	l.Error = n.RequestContext.Condition
	l.Function = n.RequestContext.FunctionARN
}

func (b *kafkaBatch) spans() (spans []Span) {
	offset := func(raw json.RawMessage) string { return strings.Trim(string(raw), `"`) }
	for _, partition := range slices.Sorted(maps.Keys(b.RecordsInfo)) {
		info := b.RecordsInfo[partition]
		spans = append(spans, Span{b.EventSourceARN, partition, offset(info.FirstRecordOffset), offset(info.LastRecordOffset)})
	}
	return spans
}
