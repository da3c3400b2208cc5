package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/dlq"
	"github.com/sqsonce/sqsonce/internal/dev/terminal"
)

func printRedrive(w io.Writer, r dlq.Report, stuck []dlq.Move) {
	left := "Left"
	if r.DryRun {
		left = "Would leave"
		printMoves(w, r.Moved, "REASON", func(m dlq.Move) string { return m.Reason })
	}
	printMoves(w, stuck, "LEFT BECAUSE", func(m dlq.Move) string { return string(m.Cause) + " " + m.Error })
	printDestinations(w, r)

	counts := map[dlq.Cause]int{}
	for _, m := range r.Left {
		counts[m.Cause]++
	}
	for _, c := range []struct {
		cause dlq.Cause
		text  string
	}{
		{dlq.Filtered, "that did not match"},
		{dlq.Recent, "that failed again, or first arrived, during this run"},
		{dlq.OtherSource, "that came from another queue; see --any-source"},
		{dlq.NoRoom, "with no room to carry the first message id; see --allow-new-id"},
		{dlq.Blocked, "behind an earlier message that was left"},
		{dlq.NotSent, "that the destination did not confirm"},
		{dlq.NoQueue, "with no source queue to go back to; give --queue or --stack"},
		{dlq.NotDone, "whose replay failed"},
		{dlq.NoFunction, "with no function to replay them; give --to for a Kafka worker, or --function"},
		{dlq.OtherConsumer, "that a function dead-lettered; leave out --to, give its name as --function, or see --any-source"},
		{dlq.Incomplete, "with parts that were not found"},
		{dlq.NoRecord, "in which a mapping names records that it dropped; read those from the stream before they expire"},
	} {
		if n := counts[c.cause]; n > 0 {
			fmt.Fprintf(w, "%s %d %s\n", left, n, c.text)
		}
	}
	printUnowned(w, r.Unowned)
	for _, id := range r.NotFound {
		fmt.Fprintln(w, "No message that was read has the id", terminal.Printable(id))
	}
	printCoverage(w, r.Coverage)
}

func printMoves(w io.Writer, moves []dlq.Move, column string, cell func(dlq.Move) string) {
	if len(moves) == 0 {
		return
	}
	var rows [][]string
	for _, m := range moves[:min(len(moves), lettersShown)] {
		rows = append(rows, []string{m.ID, cell(m)})
	}
	printTable(w, []string{"ID", column}, rows)
	printMore(w, len(moves))
	fmt.Fprintln(w)
}

// printDestinations says how many letters went to each queue and function.
func printDestinations(w io.Writer, r dlq.Report) {
	moved, replayed := "Moved", "Replayed"
	if r.DryRun {
		moved, replayed = "Would move", "Would replay"
	}
	queues, functions := map[string]int{}, map[string]int{}
	if r.To != "" {
		queues[r.To] = 0
	}
	for _, m := range r.Moved {
		if m.Function != "" {
			functions[m.Function]++
		} else {
			queues[cmp.Or(m.Queue, r.To)]++
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(queues)) {
		fmt.Fprintf(w, "%s %d to %s\n", moved, queues[queue], queue)
	}
	for _, function := range slices.Sorted(maps.Keys(functions)) {
		fmt.Fprintf(w, "%s %d through %s\n", replayed, functions[function], terminal.Printable(function))
	}
	if len(queues)+len(functions) == 0 {
		fmt.Fprintln(w, replayed, 0)
	}
}
