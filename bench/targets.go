package main

import (
	"fmt"
	"slices"
)

// A score is a measured figure beside its target.
type score struct {
	workload, measure string
	value, target     float64
	atMost            bool
}

func (s score) met() bool { return s.atMost && s.value <= s.target || !s.atMost && s.value >= s.target }

func (r Results) row(workload, contender string) (Row, bool) {
	i := slices.IndexFunc(r.Rows, func(row Row) bool { return row.Workload == workload && row.Contender == contender })
	if i < 0 {
		return Row{}, false
	}
	return r.Rows[i], true
}

// versus returns our row for a workload, and the faster peer's.
func (r Results) versus(workload string) (us, peer Row, ok bool) {
	us, ok = r.row(workload, ours)
	peer, _ = r.row(workload, typeScript)
	if py, _ := r.row(workload, python); py.Median < peer.Median {
		peer = py
	}
	return us, peer, ok
}

func (r Results) scores() (all []score) {
	for _, w := range workloads() {
		all = append(all, r.workloadScores(w.name)...)
	}
	for _, e := range r.Engine {
		name := fmt.Sprintf("engine alone, batch of %d", e.Batch)
		all = append(all,
			score{name, "CPU ÷ json.Unmarshal's", e.Engine / e.Unmarshal, 2, true},
			score{name, "CPU routed ÷ plain", e.Routed / e.Engine, 1.1, true})
	}
	return all
}

// writeUnitLimits holds the write units for a batch that must not be exceeded.
var writeUnitLimits = map[string]float64{separate: 40, hotItem: 204, fifoLedger: 22, fifoLeased: 20}

func (r Results) workloadScores(workload string) []score {
	us, peer, ok := r.versus(workload)
	if !ok {
		return nil
	}
	name := workload
	bare, _ := r.row(workload, floor)
	if batched, ok := r.row(workload, oursBatched); ok {
		name += ", batched"
		us = batched
		bare, _ = r.row(workload, floorBatched)
	}
	atMost := func(measure string, value, target float64) score { return score{name, measure, value, target, true} }
	faster := func(target float64) score {
		return score{name, "times as fast", peer.Median / us.Median, target, false}
	}
	cpu := func(target float64) score { return atMost("CPU ÷ the peer's", us.CPU/peer.CPU, target) }
	nearFloor := func(target float64) score { return atMost("time ÷ the floor's", us.Median/bare.Median, target) }
	switch workload {
	case leased10:
		return []score{atMost("requests", us.Requests, 4), faster(2), cpu(1.0 / 4)}
	case leased100:
		return []score{atMost("requests", us.Requests, 16), faster(5), cpu(1.0 / 6), nearFloor(1.2)}
	case cold100:
		return []score{faster(8)}
	case fifoGroup:
		return []score{atMost("round trips in series", float64(us.Series), 11), faster(2)}
	case separate, hotItem, fifoLedger, fifoLeased:
		return []score{nearFloor(1.1), atMost("write units", us.WriteUnits, writeUnitLimits[workload])}
	}
	return nil
}
