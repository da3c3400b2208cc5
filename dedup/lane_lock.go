package dedup

import (
	"context"
	"sync"
)

// laneLocks keeps the lanes of different batches from running at once if they have
// the same value of [Config.Lane]. The zero value is ready to use.
type laneLocks struct {
	mu     sync.Mutex
	byName map[string]*laneLock
}

type laneLock struct {
	held  chan struct{} // has a token while a lane holds it
	users int           // the lanes that hold it or wait for it; guarded by laneLocks.mu
}

// lock waits for the lanes ahead, and reports whether its turn came before ctx ended.
// If so, the caller must call unlock.
func (locks *laneLocks) lock(ctx context.Context, name string) (unlock func(), ok bool) {
	l := locks.use(name, +1)
	if !takeToken(ctx, l.held) {
		locks.use(name, -1)
		return nil, false
	}
	return func() {
		<-l.held
		locks.use(name, -1)
	}, true
}

// use changes a lock's count of users. A lock exists only while it has any.
func (locks *laneLocks) use(name string, change int) *laneLock {
	locks.mu.Lock()
	defer locks.mu.Unlock()
	if locks.byName == nil {
		locks.byName = map[string]*laneLock{}
	}
	l := locks.byName[name]
	if l == nil {
		l = &laneLock{held: make(chan struct{}, 1)}
		locks.byName[name] = l
	}
	l.users += change
	if l.users == 0 {
		delete(locks.byName, name)
	}
	return l
}
