package dedup

import "slices"

// nextGroup returns the head and the followers that can commit with it.
func (l *lane) nextGroup(head *job) []*job {
	group := []*job{head}
	for _, j := range l.followers() {
		if len(group) >= l.groupSize {
			break
		}
		if j.canJoinGroup() {
			group = append(group, j)
		} else if l.batch.ordered && !j.needsNoWork() {
			break
		}
	}
	return group
}

func (j *job) canJoinGroup() bool {
	maybeSettled := j.mark.unread || j.markFound()
	return j.dismissal == nil && j.earlierCopy == nil && j.attempt.mayRun() && !maybeSettled
}

// needsNoWork reports whether the job will be acknowledged without running or
// writing, once all before it are. In an ordered lane, a group may skip only such a job.
func (j *job) needsNoWork() bool {
	earlier := j.earlierCopy
	switch {
	case j.dismissal != nil:
		return j.dismissal.Ack() && !j.keepsMark()
	case earlier == nil:
		return j.attempt.verdict() == completed
	case earlier.attempt.verdict() == completed:
		return !j.attempt.identity.conflictsWith(identityOf(earlier.attempt.lastSeen))
	}
	earlierIsInThisGroup := !earlier.finished()
	return earlierIsInThisGroup && !j.attempt.identity.conflictsWith(earlier.attempt.identity)
}

// sendGroupOutboxes sends a committed group's outboxes together, to save calls. A
// job whose outbox stays unsent tries alone when the lane reaches it.
func (l *lane) sendGroupOutboxes(group []*job) {
	withOutbox := slices.DeleteFunc(group, func(j *job) bool { return j.attempt.verdict() != unsent })
	if len(withOutbox) > 1 {
		_ = l.sendOutboxes(withOutbox...)
	}
}
