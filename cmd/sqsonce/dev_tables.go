package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/sqsonce/sqsonce/internal/dev/local"
)

// A seedFlag collects every --seed. Its type is still "string", as it was when it took only one.
type seedFlag []string

func (s *seedFlag) Set(value string) error {
	*s = append(*s, value)
	return nil
}

func (s *seedFlag) String() string { return strings.Join(*s, " ") }
func (s *seedFlag) Type() string   { return "string" }

// readTables adds the tables and seeds that the flags give to the configuration, and validates that.
func (o *devOptions) readTables() error {
	for _, spec := range o.tables {
		table, err := local.ParseTable(spec)
		if err != nil {
			return fmt.Errorf("--table %s: %w", spec, err)
		}
		o.Tables = append(o.Tables, table)
	}
	if err := o.Validate(); err != nil {
		return err
	}
	dataFile := "" // the last one counts
	for _, seed := range o.seeds {
		table, file, named := strings.Cut(seed, "=")
		if _, err := os.Stat(seed); err == nil || !named { // a file's name may have an equals sign
			dataFile = seed
		} else if err := o.AddSeed(table, file); err != nil {
			return fmt.Errorf("--seed %s: %w", seed, err)
		}
	}
	if dataFile == "" {
		return nil
	}
	return o.AddSeed("DATA_TABLE", dataFile)
}
