package hosted

import (
	"maps"
	"testing"
)

func TestAJournalGivesEachRequestOneAnswer(t *testing.T) {
	const paid, flaky = `{"order_id":"a","amount_cents":5}`, `{"order_id":"flaky","amount_cents":5}`
	attempts, got := play([]entry{
		{ID: "outage", Outage: 1},
		{ID: "in the outage", Key: "a", Body: paid},
		{ID: "outage", Outage: 1},
		{ID: "written twice", Key: "a", Body: paid},
		{ID: "written twice", Key: "a", Body: paid},
		{ID: "repeated", Key: "a", Body: paid},
		{ID: "declined", Key: "d", Body: `{"order_id":"declined-card","amount_cents":5}`},
		{ID: "flaky", Key: "f", Body: flaky},
		{ID: "flaky again", Key: "f", Body: flaky},
	})
	want := map[string]int{"in the outage": 503, "written twice": 201, "repeated": 200, "declined": 402, "flaky": 503, "flaky again": 201}
	if !maps.Equal(got, want) || len(attempts) != len(want) {
		t.Errorf("got %d attempts with the answers %v, want %v", len(attempts), got, want)
	}
}
