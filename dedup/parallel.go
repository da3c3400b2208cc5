package dedup

import (
	"context"
	"sync"
	"sync/atomic"
)

// inParallel calls f on every element, on up to limit goroutines, and waits for them.
//
// The caller is the first worker. Each worker starts one more when it takes its
// first element, if any are left. So calls that block soon have a goroutine each,
// and quick ones share a few.
func inParallel[E any](all []E, limit int, f func(E)) {
	var (
		workers sync.WaitGroup
		taken   atomic.Int64
		work    func(worker int)
	)
	work = func(worker int) {
		mayStartAnother := worker < limit
		for {
			n := int(taken.Add(1))
			if n > len(all) {
				return
			}
			if mayStartAnother && n < len(all) {
				mayStartAnother = false
				workers.Go(func() { work(worker + 1) })
			}
			f(all[n-1])
		}
	}
	defer workers.Wait()
	work(1)
}

// forEachIndex is inParallel for the numbers from 0 to n-1.
func forEachIndex(n, limit int, f func(i int)) {
	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = i
	}
	inParallel(indexes, limit, f)
}

// takeToken locks a channel that has room for one token, and reports whether it did.
// It gives up only if it has to wait and ctx ends.
func takeToken(ctx context.Context, lock chan<- struct{}) bool {
	select {
	case lock <- struct{}{}:
		return true
	default:
	}
	select {
	case lock <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
