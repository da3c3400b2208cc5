package dedup

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/sqsonce/sqsonce/internal/text"
)

// A Route says what a router does with one kind of message. See [NewRouter].
type Route struct {
	kind     string
	fallback bool // it takes every kind that has no route
	ignore   bool
	key      Key
	mode     Mode
	settings Config
}

// On routes the messages of that kind to a mode. The key need be unique only within
// the kind, as the kind is the first part of the route's record ids.
func On(kind string, key Key, mode Mode) Route { return Route{kind: kind, key: key, mode: mode} }

// OnOthers is [On] for every kind that has no route of its own, and for messages
// that have no kind.
func OnOthers(key Key, mode Mode) Route { return Route{fallback: true, key: key, mode: mode} }

// Ignore acknowledges the messages of that kind with no effect.
func Ignore(kind string) Route { return Route{kind: kind, ignore: true} }

// IgnoreOthers is [Ignore] for the messages that [OnOthers] would get.
func IgnoreOthers() Route { return Route{fallback: true, ignore: true} }

// With gives the route settings of its own. Each that is set replaces the router's,
// except that the route's MaxHandlers and Rate apply as well as the router's.
// Settings that concern a whole batch, such as Kind and Unwrap, are refused.
//
// With a Name, the route has the record ids and idempotency keys of a consumer of
// that name and key. That is how a consumer that becomes a route keeps its records.
func (r Route) With(settings Config) Route {
	r.settings = settings
	return r
}

// NewRouter returns a Consumer for a queue that has several kinds of message; see
// [Config.Kind]. Each route has its own body type, key and mode, and a lane keeps
// its order across routes. A message that no route takes is dead-lettered.
//
// cfg has no Key. Its other settings apply to each route whose mode has a use for them.
func NewRouter(cfg Config, routes ...Route) (*Consumer, error) {
	cfg, err := cfg.withDefaults()
	c := &Consumer{cfg: cfg}
	if err == nil {
		c.router, err = newRouter(cfg, routes)
	}
	if err != nil {
		return nil, fmt.Errorf("dedup: %w", err)
	}
	return c, nil
}

// A router chooses each message's route. A consumer from [New] has one that always
// makes the same choice. It does not change after start-up.
type router struct {
	routes []*route // each once

	kindReader *reader           // nil if there is no choice to make
	byKind     map[string]*route // holds nil for a kind that is ignored

	others       *route // for every other kind; may be nil
	ignoreOthers bool

	// forDismissed is the route whose store keeps the marks of messages that reach no route.
	forDismissed *route
}

func routerWithOneRoute(r *route) *router {
	return &router{routes: []*route{r}, others: r, forDismissed: r}
}

func newRouter(cfg Config, routes []Route) (*router, error) {
	switch {
	case cfg.Key.bind != nil:
		return nil, errors.New("Config.Key must not be set for a router: each route has its own")
	case cfg.Kind.noKind:
		return nil, errors.New("Config.Kind is NoKind, but a router chooses by kind")
	}
	r := &router{byKind: map[string]*route{}, kindReader: &reader{maxPayload: cfg.MaxPayload, newBody: func() any { return new(struct{}) }}}
	if err := r.kindReader.bindKind(cfg); err != nil {
		return nil, fmt.Errorf("Config.Kind: %w", err)
	}
	shared := newLimiter(cfg)
	for _, spec := range routes {
		if err := r.add(spec, cfg, shared); err != nil {
			return nil, fmt.Errorf("the route for %s: %w", spec.describe(), err)
		}
	}
	return r, r.checkSettingsAreUsed(cfg)
}

func (r Route) describe() string {
	if r.fallback {
		return "other kinds"
	}
	return fmt.Sprintf("%q", r.kind)
}

func (r *router) add(spec Route, cfg Config, shared *limiter) error {
	_, taken := r.byKind[spec.kind]
	switch {
	case spec.fallback && (r.others != nil || r.ignoreOthers), !spec.fallback && taken:
		return errors.New("there is one already")
	case !spec.fallback && blank(spec.kind):
		return errors.New("the kind is blank; for messages with no kind, use OnOthers")
	}
	var built *route
	if !spec.ignore {
		var err error
		built, err = spec.build(cfg, shared)
		if err != nil {
			return err
		}
		r.routes = append(r.routes, built)
		if r.forDismissed == nil || r.forDismissed.records == nil {
			r.forDismissed = built
		}
	}
	if spec.fallback {
		r.others = built
		r.ignoreOthers = spec.ignore
	} else {
		r.byKind[spec.kind] = built
	}
	return nil
}

func (r Route) build(router Config, shared *limiter) (*route, error) {
	if r.mode.newBody == nil {
		return nil, errNoMode
	}
	cfg, err := r.config(router)
	if err != nil {
		return nil, err
	}
	built, err := newRoute(cfg, r.mode, shared)
	if err != nil {
		return nil, err
	}
	built.markScope = router.Name
	built.reader.kindInID = r.settings.Name == ""
	if r.settings.MaxHandlers > 0 || r.settings.Rate > 0 {
		built.ownLimiter = newLimiter(r.settings)
	}
	return built, nil
}

// config returns the router's settings, with the route's own laid over them.
func (r Route) config(router Config) (Config, error) {
	cfg := router
	cfg.HoldOnDoubt = router.HoldOnDoubt && r.mode.leases()
	if !r.mode.commits() {
		cfg.Outbox = nil
	}
	own := reflect.ValueOf(r.settings)
	for field, value := range own.Fields() {
		if value.IsZero() {
			continue
		}
		switch field.Name {
		case "Key", "Kind", "Unwrap", "MaxPayload", "Concurrency", "Margin", "Logger", "OnResult", "Middleware", "AroundBatch", "Now":
			return cfg, fmt.Errorf("Config.%s cannot be set for one route", field.Name) //nolint:staticcheck // it starts with an identifier
		}
		reflect.ValueOf(&cfg).Elem().FieldByIndex(field.Index).Set(value)
	}
	cfg.Key = r.key
	return cfg.withDefaults()
}

func (r *router) checkSettingsAreUsed(cfg Config) error {
	var anyLeases, anyCommits bool
	for _, route := range r.routes {
		anyLeases = anyLeases || route.mode.leases()
		anyCommits = anyCommits || route.mode.commits()
	}
	switch {
	case len(r.routes) == 0:
		return errors.New("a router needs a route with a handler")
	case cfg.HoldOnDoubt && !anyLeases:
		return errors.New("Config.HoldOnDoubt applies only to leased routes, and there is none")
	case cfg.Outbox != nil && !anyCommits:
		return errors.New("Config.Outbox needs a transactional or grouped route")
	}
	return nil
}

// choose gives the job its route. If no route is to read it, choose dismisses it.
func (r *router) choose(m *reading, j *job) {
	j.route = r.forDismissed
	if r.kindReader == nil || j.dismissal != nil {
		return
	}
	m.start(&j.delivery)
	err := r.kindReader.scan(m)
	if err == nil {
		err = r.kindReader.readKind(m, j)
	}
	chosen, listed := r.byKind[j.kind]
	switch {
	case err != nil:
		j.dismissal = dismissal(ReasonUnreadable, err)
	case chosen != nil:
		j.route = chosen
	case listed, r.ignoreOthers:
		j.dismissal = &Result{Outcome: Ignored}
	default:
		j.route = cmp.Or(r.others, r.forDismissed)
		if r.others == nil {
			j.dismissal = dismissal(ReasonNoRoute, m.withGuess(noRouteError(j.kind)))
		}
	}
}

func noRouteError(kind string) error {
	if kind == "" {
		return errors.New("the message has no kind to route it by; see Config.Kind")
	}
	return fmt.Errorf("there is no route for the kind %q", text.Clip(kind, 128))
}
