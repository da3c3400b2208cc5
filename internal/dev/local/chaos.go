package local

import (
	"context"
	"errors"
	"fmt"
	"net/url"
)

var errKilledAtAnswer = errors.New("killed before its answer was taken")

// endpoint returns what the slot's worker is to call: under chaos, a proxy of its own.
func (r *Runner) endpoint(s *slot) (string, error) {
	if r.cfg.Chaos == nil {
		return r.cfg.FunctionEndpoint, nil
	}
	target, err := url.Parse(r.cfg.FunctionEndpoint)
	if err != nil {
		return "", fmt.Errorf("endpoint: %w", err)
	}
	s.proxy = r.cfg.Chaos.Proxy(target)
	return s.proxy.URL(), nil
}

// invoke hands the slot's worker an event. Under chaos, that may cost the worker its life.
func (s *slot) invoke(ctx context.Context, event []byte) ([]byte, error) {
	if s.proxy == nil {
		return s.worker.Invoke(ctx, event)
	}
	s.proxy.Begin(s.worker.Kill)
	response, err := s.worker.Invoke(ctx, event)
	if s.proxy.End(err == nil) {
		s.worker.Close()
		return nil, errKilledAtAnswer
	}
	return response, err
}
