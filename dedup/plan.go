package dedup

import (
	"cmp"
	"math"
)

// planLanes sorts a wave into lanes, and links the jobs that share a key.
func (b *batchRun) planLanes(jobs []*job) []*lane {
	var lanes []*lane
	byName := map[string]*lane{}
	for _, j := range jobs {
		name, shared := b.laneName(j)
		l := byName[name]
		if l == nil || !shared {
			l = &lane{batch: b, name: name, groupSize: math.MaxInt, stopped: shared && b.stoppedLanes[name]}
			lanes = append(lanes, l)
			byName[name] = l
		}
		l.jobs = append(l.jobs, j)
	}
	linkCopies(lanes, len(jobs))
	return lanes
}

// laneName names the job's lane, and reports whether other jobs may share it. In
// an ordered batch, a lane is a FIFO group. Otherwise it is a value of Config.Lane or,
// failing that, a key, so that copies of a message queue up behind the first.
func (b *batchRun) laneName(j *job) (name string, shared bool) {
	if b.ordered {
		return j.delivery.Group, true
	}
	name = cmp.Or(j.laneKey, j.attempt.recordID)
	return name, name != ""
}

// linkCopies sets copies and earlierCopy on each job whose key occurs more than once.
func linkCopies(lanes []*lane, jobCount int) {
	type sighting struct {
		lane *lane // the last lane in which the key was seen
		job  *job  // the first job with the key in that lane
	}
	seen := make(map[string]sighting, jobCount)
	for _, l := range lanes {
		for _, j := range l.jobs {
			if j.dismissal != nil {
				continue
			}
			earlier, repeated := seen[j.attempt.recordID]
			if repeated {
				if earlier.job.copies == nil {
					earlier.job.copies = newCopies()
				}
				j.copies = earlier.job.copies
			}
			if earlier.lane == l {
				j.earlierCopy = earlier.job
			} else {
				seen[j.attempt.recordID] = sighting{l, j}
			}
		}
	}
}
