package records

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
)

func TestAReleaseSharedWithPowertoolsIsNotStuck(t *testing.T) {
	leasedUntil := func(ms string) Entry {
		return read("old#1", item{
			"status": str("INPROGRESS"), "error": str("declined"), "in_progress_expiration": &types.AttributeValueMemberN{Value: ms},
		}, time.Now())
	}
	if e := leasedUntil("1"); e.State != dedup.StateFailing || e.Status != dedup.StatusReleased || e.Doubt || !e.LeaseEnd.IsZero() {
		t.Errorf("a release reads as %+v", e)
	}
	if e := leasedUntil("2"); e.State != dedup.StateStuck || !e.Doubt {
		t.Errorf("a lapsed lease reads as %+v", e)
	}
}
