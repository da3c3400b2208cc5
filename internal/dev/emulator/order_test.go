package emulator

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

func TestGroupWithAGapIsHeldBack(t *testing.T) {
	// "a2" is message 2 of group a.
	receive := func(o *FIFOOrder, count string, full bool, ids ...string) string {
		var messages []types.Message
		for _, id := range ids {
			messages = append(messages, types.Message{MessageId: &id, Attributes: map[string]string{
				"MessageGroupId": id[:1], "SequenceNumber": id[1:], "ApproximateReceiveCount": count,
			}})
		}
		return strings.Join(idsOf(o.admit(messages, full)), " ")
	}
	var o FIFOOrder
	receive(&o, "1", true, "a1", "a2", "a3")
	receive(&o, "1", true, "b9", "b10", "b11")
	if got := receive(&o, "2", true, "b10", "a3", "b9"); got != "b9 b10" || len(o.held) != 1 {
		t.Errorf("a cut receive admitted %q and held %v", got, o.held)
	}
	// With room to spare, a1 can only be missing because it has left the queue.
	if got := receive(&o, "2", false, "a3", "a2"); got != "a2 a3" {
		t.Errorf("a whole receive admitted %q", got)
	}
}
