package dedup

// In leased mode, a lane makes two writes for each message. To halve its round trips,
// it claims the next message while it completes the last.
//
// The next handler still starts only after that completion has ended, so order is
// kept. The claim is made only once the last handler has succeeded, and is given back
// if the completion is slow, so a message that has not run is not left in doubt for
// longer than an ordinary claim would leave it.

import (
	"time"
)

// maxClaimAhead is how long a claim waits for the completion beside it.
const maxClaimAhead = 250 * time.Millisecond

// whileClaimingNext calls complete and, if the lane's next job can be claimed now,
// claims it meanwhile.
func (l *lane) whileClaimingNext(ad *admission, complete func()) {
	next := l.nextToClaim(ad)
	if next == nil {
		complete()
		return
	}
	completed := make(chan struct{})
	go func() {
		defer close(completed)
		complete()
	}()
	// If the claim fails, the job tries again in its turn.
	claimed, _ := l.leaseOf(next).claim(l.batch.workCtx)
	if claimed && !closesWithin(completed, maxClaimAhead) {
		l.giveBackClaim(next)
	}
	<-completed
}

// nextToClaim returns the lane's next job if nothing but the clock can keep it from
// running in its turn, and otherwise nil.
func (l *lane) nextToClaim(ad *admission) *job {
	if len(l.followers()) == 0 {
		return nil
	}
	j := l.followers()[0]
	route := ad.route
	// Under HoldOnDoubt, a crash between the two writes would hold two messages and not one.
	mayWait := route.rules.holdOnDoubt || route.limiter.hasLimits || route.ownLimiter != nil || !route.breaker.isQuiet()
	if j.route != route || j.copies != nil || !j.canJoinGroup() || mayWait || !ad.hasTime(l.batch.workCtx) {
		return nil
	}
	return j
}

func (l *lane) leaseOf(j *job) lease {
	return lease{records: j.route.records, attempt: &j.attempt, deadline: l.batch.timetable.deadline}
}

// giveBackClaim releases a job that was claimed ahead and will not run now.
func (l *lane) giveBackClaim(j *job) {
	if lease := l.leaseOf(j); lease.held() {
		_ = lease.release(l.batch.workCtx, Result{}, j.attempt.lastSeen.Doubt) // at worst the lease runs out
	}
}
