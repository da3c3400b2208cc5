// Command bench measures the reference functions beside Powertools and beside
// bare SDK calls. Run it with make bench; docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
)

// withoutVariations matches every workload but the variations, whose names have a semicolon.
const withoutVariations = "^[^;]*$"

func main() {
	rounds := flag.Int("rounds", 20, "timed batches of ten; other workloads get a share of this")
	only := flag.String("only", withoutVariations, "run only the workloads that match this `regexp`; \"engine\" is one, and \";\" gives the variations")
	publish := flag.Bool("publish", false, "write the results into docs/performance.md, and draw its chart")
	flag.Parse()
	log.SetFlags(0)
	filter, err := regexp.Compile(*only)
	if err != nil || *rounds < 1 || *publish && *only != withoutVariations {
		log.Fatal("bench: -only takes a regular expression and does not go with -publish; -rounds must be at least 1")
	}
	results, err := run(filter, *rounds)
	if err != nil {
		log.Fatal("bench: ", err)
	}
	fmt.Print("\n", results.markdown())
	if *publish {
		if err := results.publish(); err != nil {
			log.Fatal("bench: ", err)
		}
	}
}

func run(filter *regexp.Regexp, rounds int) (results Results, err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if filter.MatchString("engine") {
		log.Print("engine")
		results.Engine, err = measureEngine(ctx, 1+rounds/10)
		if err != nil {
			return results, err
		}
	}

	dir, err := os.MkdirTemp("", "sqsonce-bench-")
	if err != nil {
		return results, err
	}
	defer os.RemoveAll(dir)
	certificateFile := filepath.Join(dir, "certificate.pem")
	certificate, err := newCertificate(certificateFile)
	if err != nil {
		return results, err
	}
	all, err := contenders(ctx, dir, certificateFile)
	if err != nil {
		return results, err
	}
	debug.SetGCPercent(400) // The tables live here, and share their cores with the contenders.
	for _, w := range workloads() {
		if !filter.MatchString(w.name) {
			continue
		}
		log.Print(w.name)
		rows, err := measure(ctx, certificate, w, all, rounds)
		if err != nil {
			return results, fmt.Errorf("%s: %w", w.name, err)
		}
		results.Rows = append(results.Rows, rows...)
	}
	return results, nil
}

func (r Results) publish() error {
	const page, start, end = "docs/performance.md", "<!-- results -->\n\n", "<!-- end of results -->"
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	head, rest, _ := strings.Cut(string(text), start)
	_, tail, ok := strings.Cut(rest, end)
	if !ok {
		return errors.New(page + " has lost its markers")
	}
	return errors.Join(
		os.WriteFile(page, []byte(head+start+r.markdown()+end+tail), 0o644),
		os.WriteFile("docs/performance.svg", []byte(r.chart()), 0o644))
}
