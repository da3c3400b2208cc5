package local

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsonce/sqsonce/internal/dev/msgfile"
	"github.com/sqsonce/sqsonce/internal/dev/tables"
)

const dataVariable = "DATA_TABLE"

// A Table is one of the function's own. It has a variable, a fixed name or both.
type Table struct {
	Variable string // the setting that tells the function its name
	Name     string // made up for each run, if it is empty
	Existed  bool   // in Resources: the table was there before the run, and stays after it

	definition dynamodb.CreateTableInput
	seed       []Item
}

// Label is what the user calls the table.
func (t Table) Label() string { return cmp.Or(t.Variable, t.Name) }

func (t Table) keys() tables.Keys { return tables.KeysOf(t.definition) }

var tableSpec = regexp.MustCompile(`(?s)^(?:([A-Za-z_]\w*)=)?(.*)$`)

// ParseTable reads ENV=PK[,SK] or [ENV=]FILE.json, where the file holds a CreateTable request.
func ParseTable(spec string) (Table, error) {
	parts := tableSpec.FindStringSubmatch(spec)
	variable, rest := parts[1], parts[2]
	if !strings.EqualFold(filepath.Ext(rest), ".json") {
		if variable == "" {
			return Table{}, errors.New("want ENV=PK, ENV=PK,SK or a file whose name ends in .json")
		}
		keys, err := tables.ParseKeys(rest)
		return Table{Variable: variable, definition: keys.Definition()}, err
	}
	definition, err := readDefinition(rest)
	if err != nil {
		return Table{}, err
	}
	t := Table{Variable: variable, Name: aws.ToString(definition.TableName), definition: definition}
	if t.Label() == "" {
		return t, errors.New("the file has no TableName; add one, or put ENV= before the file")
	}
	return t, nil
}

func readDefinition(name string) (dynamodb.CreateTableInput, error) {
	var in dynamodb.CreateTableInput
	values, err := msgfile.ReadFile(name)
	if err != nil {
		return in, err
	}
	if len(values) > 1 {
		return in, fmt.Errorf("the file holds %d values; want one table", len(values))
	}
	dec := json.NewDecoder(strings.NewReader(values[0].Body))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&in); err != nil {
		return in, fmt.Errorf("not what aws dynamodb create-table --cli-input-json takes: %w", err)
	}
	if keys := tables.KeysOf(in); keys.PartitionType == "" || keys.Sort != "" && keys.SortType == "" {
		return in, errors.New("want a KeySchema with a HASH key, and each key in AttributeDefinitions")
	}
	return in, nil
}

// tableIndex finds a table by its variable or its fixed name. It returns -1 if there is none.
func (c Config) tableIndex(name string) int {
	return slices.IndexFunc(c.Tables, func(t Table) bool { return name != "" && (t.Variable == name || t.Name == name) })
}

func (c Config) validateOwnTables() error {
	for i, t := range c.Tables {
		for _, name := range []string{t.Variable, t.Name} {
			if name != "" && c.tableIndex(name) != i {
				return fmt.Errorf("two tables are called %s", name)
			}
		}
		switch {
		case t.Variable == "DEDUP_TABLE":
			return errors.New("DEDUP_TABLE is always created; a layout gives it other keys")
		case t.Variable == dataVariable && (c.OneTable || c.DataKeys != tables.Keys{}):
			return errors.New("DATA_TABLE is described twice")
		}
	}
	return nil
}

// AddSeed reads a file of items for a table, which is named by its variable or its fixed name.
func (c *Config) AddSeed(table, file string) error {
	seed, keys := &c.Seed, c.dataKeys()
	if i := c.tableIndex(table); i >= 0 {
		seed, keys = &c.Tables[i].seed, c.Tables[i].keys()
	} else if table != dataVariable {
		return fmt.Errorf("there is no such file, and no table is called %q", table)
	}
	items, err := readItems(file, keys)
	*seed = append(*seed, items...)
	return err
}
