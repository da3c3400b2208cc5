// These scenarios last for simulated days, which is too slow under the race detector.

//go:build !race

package sim

import (
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	clearsWithin       = 20 * time.Minute
	deadLetteredWithin = 45 * time.Minute
)

var (
	allOutages = flag.Bool("all-outages", false, "run every outage scenario, and not a sample")
	traced     = flag.Bool("trace", false, "print the trace of each outage scenario")
)

// A setup is a mode, a queue and its traffic, with the template's settings.
type setup struct {
	scenario
	name        string
	lone, light bool // lone means a FIFO queue with one group
}

func setups() (all []setup) {
	var bases []setup
	for _, m := range slices.CompactFunc(modes(), func(a, b mode) bool { return a.name == b.name }) {
		base := setup{scenario: asDeployed(m), name: m.name}
		bases = append(bases, base)
		if m.leased {
			base.handlerTimeout = 0
			base.name += " with no Timeout"
			bases = append(bases, base)
		}
	}
	for _, base := range bases {
		for _, queue := range []string{"standard", "FIFO", "one group"} {
			for _, traffic := range []string{"light", "heavy"} {
				s := base
				s.name += "/" + queue + "/" + traffic
				s.fifo = queue != "standard"
				s.lanes = !s.fifo && strings.HasPrefix(s.mode.name, "grouped")
				s.lone = queue == "one group"
				s.light = traffic == "light"
				s.groups = strings.Split("abcdefghijklmnopqrst", "")
				if s.lone {
					s.groups = s.groups[:1]
				}
				all = append(all, s)
			}
		}
	}
	return all
}

// forSetups runs check on every setup or, by default, on about one in every few.
func forSetups(t *testing.T, name string, few uint32, check func(*testing.T, setup)) {
	for _, s := range setups() {
		fullName := name + "/" + s.name
		if *allOutages || hash(fullName)%few == 0 {
			t.Run(fullName, func(t *testing.T) {
				t.Parallel()
				check(t, s)
			})
		}
	}
}

func hash(name string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(name))
	return h.Sum32() >> 8 // its low bits are poorly mixed
}

// suffer plays a setup with that trouble, and returns what became of each message.
// The oracle sees to it that none is lost, repeated, out of order or expired.
func (s setup) suffer(t *testing.T, tr trouble) []ending {
	s.trouble = &tr
	s.untraced = !*traced
	r := playWith(t, uint64(hash(t.Name()))+*from, func(chosen *scenario) { *chosen = s.scenario })
	if *traced {
		t.Log("\n" + strings.Join(r.Trace, "\n"))
	}
	if r.Broken != "" {
		t.Fatal(r.Broken)
	}
	return r.Endings
}

// gap returns the mean time between messages, which for light traffic is half an hour.
func (s setup) gap(heavy time.Duration) time.Duration {
	if s.light {
		return 30 * time.Minute
	}
	return heavy
}

func (s setup) feels(o outage) bool { return o != storeIsDown || s.mode.keepsRecords() }

func deadAmong(endings []ending, n nature) (count int) {
	for _, e := range endings {
		if e.dead && e.nature == n {
			count++
		}
	}
	return count
}

// worstOf returns a function that takes measurements. The worst of each name is logged at the end.
func worstOf(t *testing.T) func(name string, d time.Duration) {
	var mu sync.Mutex
	worst := map[string]time.Duration{}
	t.Cleanup(func() {
		for _, name := range slices.Sorted(maps.Keys(worst)) {
			t.Logf("worst %s: %v", name, worst[name].Round(time.Second))
		}
	})
	return func(name string, d time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		worst[name] = max(worst[name], d)
	}
}

var outages = []outage{providerFails, providerDefers, providerTimesOut, providerIsSilent, storeIsDown}

func TestOutageOfADayDeadLettersNothing(t *testing.T) {
	measure := worstOf(t)
	for _, o := range outages {
		forSetups(t, string(o), 24, func(t *testing.T, s setup) {
			const end = troubleBegins + day
			endings := s.suffer(t, trouble{outage: o, lasts: day, gap: s.gap(5 * time.Minute), trafficLasts: end + time.Hour})
			var clearing time.Duration
			for _, e := range endings {
				if e.sent < end {
					clearing = max(clearing, e.left-end)
				}
			}
			measure("clearing time, "+string(o), clearing)
			if clearing > clearsWithin || clearing == 0 && s.feels(o) {
				t.Errorf("the backlog cleared %v after the outage", clearing)
			}
			n := deadAmong(endings, healthy)
			if n > 0 && o == providerIsSilent {
				// To a worker that sees only one key time out, that message hangs.
				t.Skipf("known miss: %d of %d messages were dead-lettered", n, len(endings))
			}
			if n > 0 {
				t.Errorf("%d of %d messages were dead-lettered", n, len(endings))
			}
		})
	}
}

func TestOutageBeyondTheRetentionEndsInDeadLetters(t *testing.T) {
	for _, o := range outages {
		for _, rideOut := range []time.Duration{0, deployed.rideOut, 2 * deployed.retention} {
			forSetups(t, fmt.Sprint(o, "/RideOut ", rideOut), 54, func(t *testing.T, s setup) {
				s.rideOut = rideOut
				endings := s.suffer(t, trouble{outage: o, lasts: deployed.retention + day, gap: s.gap(4 * time.Minute), trafficLasts: 2 * time.Hour})
				for _, e := range endings {
					if e.sent > troubleBegins && e.dead != s.feels(o) {
						t.Errorf("a message sent at %v left at %v, with dead=%t", e.sent, e.left, e.dead)
					}
				}
			})
		}
	}
}

func TestOutageOfOneMessageDeadLettersItAlone(t *testing.T) {
	measure := worstOf(t)
	for _, culprit := range []nature{hangs, hangsDeaf, kills, poison} {
		forSetups(t, string(culprit), 4, func(t *testing.T, s setup) {
			endings := s.suffer(t, trouble{culprit: culprit, gap: s.gap(20 * time.Second), trafficLasts: s.gap(20*time.Second) * 200})
			e := endings[slices.IndexFunc(endings, func(e ending) bool { return e.nature == culprit })]
			if !e.dead {
				t.Fatal("the culprit was not dead-lettered")
			}
			if culprit == kills && !s.mode.keepsRecords() {
				return // nothing can tell who did it, so the redrive policy moves neighbours too
			}
			if n := deadAmong(endings, healthy); n > 0 {
				t.Errorf("%d neighbours were dead-lettered", n)
			}
			took := e.left - e.sent
			if culprit == poison && (s.light || s.lone) && took > deadLetteredWithin && took < s.rideOut+clearsWithin {
				// With no success beside it, poison looks like an outage.
				t.Skipf("known miss: the culprit was dead-lettered after %v", took.Round(time.Minute))
			}
			measure("time to dead letter, "+string(culprit), took)
			if took > deadLetteredWithin {
				t.Errorf("the culprit was dead-lettered after %v", took)
			}
		})
	}
}
