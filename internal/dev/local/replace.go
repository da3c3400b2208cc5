package local

import (
	"context"
	"fmt"
	"sync"
)

// Replace makes the workers run another command. Each finishes its batch first. If the command
// does not start, they all keep the old one. Calls must not overlap.
func (r *Runner) Replace(ctx context.Context, command []string) error {
	if err := r.try(ctx, r.slots[0], command); err != nil {
		return fmt.Errorf("%s %w", r.cfg.Name, err)
	}
	r.command = command
	var others sync.WaitGroup
	for _, s := range r.slots[1:] {
		others.Go(func() {
			s.turn.Lock()
			defer s.turn.Unlock()
			s.worker.Use(command)
		})
	}
	others.Wait()
	return nil
}

// try starts the command on one worker. The old process ends first, as two debuggers cannot share a port.
func (r *Runner) try(ctx context.Context, s *slot, command []string) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if err := context.Cause(r.running); err != nil {
		return fmt.Errorf("was not replaced: %w", err)
	}
	s.worker.Use(command)
	err := s.worker.Warm(ctx)
	if err != nil {
		s.worker.Use(r.command)
		_ = s.worker.Warm(ctx) // the next invocation tries again, and reports a failure
	}
	return err
}
