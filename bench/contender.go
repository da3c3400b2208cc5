package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sqsonce/sqsonce/internal/dev/local"
)

const (
	ours       = "sqsonce"
	floor      = "floor"
	typeScript = "Powertools TS"
	python     = "Powertools Python"
)

// A contender is one implementation of the three functions.
type contender struct {
	name     string
	commands map[string][]string // by function
}

// contenders builds the Go programs into dir. The Makefile installs the peers.
func contenders(ctx context.Context, dir string) ([]contender, error) {
	build := func(source string) ([]string, error) {
		out := filepath.Join(dir, source)
		if err := os.MkdirAll(out, 0o755); err != nil {
			return nil, err
		}
		binary, err := local.Build(ctx, source, out)
		return []string{binary}, err
	}
	bare, err := build("bench/floor")
	if err != nil {
		return nil, err
	}
	all := []contender{{ours, map[string][]string{}}, {floor, map[string][]string{}}, {typeScript, map[string][]string{}}, {python, map[string][]string{}}}
	for _, function := range []string{"payments", "inventory", "ledger"} {
		all[0].commands[function], err = build("functions/" + function)
		if err != nil {
			return nil, err
		}
		all[1].commands[function] = bare
		all[2].commands[function] = []string{"node", "bench/peers/dist/" + function + ".cjs"}
		all[3].commands[function] = []string{".tools/peers/bin/python", "bench/peers/consumer.py"}
	}
	return all, nil
}
