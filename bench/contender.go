package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sqsonce/sqsonce/internal/dev/local"
)

const (
	ours         = "sqsonce"
	floor        = "floor"
	oursBatched  = "sqsonce, batched"
	floorBatched = "floor, batched"
	typeScript   = "Powertools TS"
	python       = "Powertools Python"
)

// A contender is one implementation of the three functions.
type contender struct {
	name     string
	commands map[string][]string // by function
	env      []string
	batched  bool
}

// contenders builds the Go programs into dir. The Makefile installs the peers.
func contenders(ctx context.Context, dir, certificateFile string) ([]contender, error) {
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
	reference := map[string][]string{}
	floors := map[string][]string{}
	node := map[string][]string{}
	cpython := map[string][]string{}
	for _, function := range []string{"payments", "inventory", "ledger"} {
		reference[function], err = build("functions/" + function)
		if err != nil {
			return nil, err
		}
		floors[function] = bare
		node[function] = []string{"node", "bench/peers/dist/" + function + ".cjs"}
		cpython[function] = []string{".tools/peers/bin/python", "bench/peers/consumer.py"}
	}
	// With AWS_CA_BUNDLE, Go would be spared loading the public roots, which Node.js is not.
	goTrust := "SSL_CERT_FILE=" + certificateFile
	return []contender{
		{name: ours, commands: reference, env: []string{goTrust}},
		{name: oursBatched, commands: reference, env: []string{goTrust, "BATCH_WRITES=true"}, batched: true},
		{name: floor, commands: floors, env: []string{goTrust}},
		{name: floorBatched, commands: floors, env: []string{goTrust, "BATCH_WRITES=true"}, batched: true},
		{name: typeScript, commands: node, env: []string{"NODE_EXTRA_CA_CERTS=" + certificateFile}},
		{name: python, commands: cpython, env: []string{"AWS_CA_BUNDLE=" + certificateFile}},
	}, nil
}
