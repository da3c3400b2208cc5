package main

import (
	"fmt"
	"strconv"
	"strings"
)

// slowdownAt256MB is how much longer CPU work takes at 256 MB, as Lambda gives a whole core at 1,769 MB.
const slowdownAt256MB = 1769.0 / 256

// Results is everything that one run measured.
type Results struct {
	Rows   []Row
	Engine []EngineRow
}

// markdown reads well enough in a terminal, and goes into the docs as it is.
func (r Results) markdown() string {
	var targets, figures, variations, engine [][]string
	for _, s := range r.scores() {
		bound := "≥"
		verdict := "**missed**"
		if s.atMost {
			bound = "≤"
		}
		if s.met() {
			verdict = "met"
		}
		targets = append(targets, cells("%s|%s|%.2f|%s %.3g|%s", s.workload, s.measure, s.value, bound, s.target, verdict))
	}
	for _, w := range workloads() {
		us, peer, ok := r.versus(w.name)
		if ok && w.sweep {
			variations = append(variations, cells("%s|%.1f (%.1f)|%.1f (%.1f)|%.1f|%.3g + %.3g|%.3g + %.3g|%.2f|%.2f", w.name,
				us.Median, us.Spread, peer.Median, peer.Spread, peer.Median/us.Median, us.WriteUnits, us.ReadUnits, peer.WriteUnits, peer.ReadUnits, us.Dollars, peer.Dollars))
		}
		for _, x := range r.Rows {
			if x.Workload == w.name && !w.sweep {
				series := "" // Outside one FIFO group, a chain shows only how a busy CPU spread the requests.
				if w.groups == 1 {
					series = strconv.Itoa(x.Series)
				}
				figures = append(figures, cells("%s|%s|%.1f|%.1f|%.1f|%.1f|%.0f|%.0f|%.3g|%s|%.3g + %.3g|%.2f", x.Workload, x.Contender,
					x.Median, x.Slowest, x.Spread, x.CPU, x.CPU*slowdownAt256MB, x.Memory, x.Requests, series, x.WriteUnits, x.ReadUnits, x.Dollars))
			}
		}
	}
	for _, e := range r.Engine {
		engine = append(engine, cells("%d|%.1f|%.1f (%.0f)|%.1f (%.0f)", e.Batch, e.Unmarshal,
			e.Engine, e.Engine*slowdownAt256MB, e.Routed, e.Routed*slowdownAt256MB))
	}
	return table("Targets, against the faster peer", "Workload|Measure|Result|Target|", targets) +
		table("Figures, for one batch", "Workload|Contender|Median ms|Slowest|Spread|CPU ms|ms at 256 MB, calculated|Peak MB|Requests|In series|Write + read units|$ a million", figures) +
		table("Other delays, and resends on a first receive", "Workload|Our ms (spread)|Peer's ms (spread)|Times faster|Our units|Peer's units|Our $|Peer's $", variations) +
		table("The engine alone, in µs of CPU a message", "Batch|json.Unmarshal|Plain (at 256 MB, calculated)|Router and one middleware (likewise)", engine)
}

func cells(format string, args ...any) []string {
	return strings.Split(fmt.Sprintf(format, args...), "|")
}

func table(title, header string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	rows = append([][]string{strings.Split(header, "|")}, rows...)
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n", title)
	for n, row := range rows {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if n == 0 {
			for _, w := range widths {
				b.WriteString("|" + strings.Repeat("-", w+2))
			}
			b.WriteString("|\n")
		}
	}
	return b.String() + "\n"
}
