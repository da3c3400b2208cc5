package local

import (
	"context"
	"maps"
	"time"
)

// watchInterval is the time between two looks at the source.
const watchInterval = 200 * time.Millisecond

// A Watcher tells when a function's source has changed. It polls by name, so it works on
// any file system, and follows an editor that saves by renaming a new file over the old.
type Watcher struct {
	dir     string
	sources sources
	seen    stamps // nil if a change is already known
}

// Watch notes the state of the function in the absolute directory dir.
func Watch(ctx context.Context, dir string) *Watcher {
	w := &Watcher{dir: dir, sources: sources{packages: []sourcePackage{{Dir: dir}}}}
	w.relist(ctx)
	return w
}

// Next returns once the source has changed and come to rest, or with the error of ctx.
func (w *Watcher) Next(ctx context.Context) error {
	tick := time.NewTicker(watchInterval)
	defer tick.Stop()
	for previous := w.seen; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
		now := w.sources.stamp()
		if !maps.Equal(now, w.seen) && maps.Equal(now, previous) {
			w.relist(ctx)
			return ctx.Err()
		}
		previous = now
	}
}

// relist finds the sources again, as an edit may have changed the imports.
func (w *Watcher) relist(ctx context.Context) {
	old := w.sources
	before := old.stamp()
	// While Go cannot list them, as with a broken go.mod, the old list stands. The build shows the error.
	if listed, err := listSources(ctx, w.dir); err == nil {
		w.sources = listed
	}
	w.seen = w.sources.stamp()
	if !maps.Equal(before, old.stamp()) {
		w.seen = nil // the list may have missed that edit
	}
}
