package standin

import (
	"fmt"
	"strings"
)

// A statement is a PartiQL INSERT or UPDATE, with quoted names that hold no spaces, and
// with every value in a parameter.
type statement struct {
	Statement                           string
	Parameters                          []Value
	ReturnValuesOnConditionCheckFailure string
}

func (s statement) change() (change, error) {
	if strings.Count(s.Statement, "?") == len(s.Parameters) {
		for _, parse := range []func() (change, bool){s.insert, s.update} {
			if c, ok := parse(); ok {
				return c, nil
			}
		}
	}
	return change{}, fmt.Errorf("cannot read the statement %q", s.Statement)
}

// insert makes a change that does not return the item in its way, as DynamoDB does not.
func (s statement) insert() (change, bool) {
	rest, isInsert := strings.CutPrefix(s.Statement, `INSERT INTO "`)
	table, fields, hasValue := strings.Cut(rest, `" VALUE {`)
	if !isInsert || !hasValue {
		return change{}, false
	}
	item := Item{}
	for i, field := range strings.Split(strings.TrimSuffix(fields, "}"), ", ") {
		name, ok := strings.CutSuffix(field, "': ?")
		if !ok {
			return change{}, false
		}
		item[strings.TrimPrefix(name, "'")] = s.Parameters[i]
	}
	return change{
		address: address{table, item["id"].S}, replace: true, set: item,
		condition: condition{{{name: "id", operator: missing}}}, refusal: "DuplicateItem",
	}, true
}

func (s statement) update() (change, bool) {
	actions, where, _ := strings.Cut(s.Statement, " WHERE ")
	words := strings.Fields(actions)
	if len(words) < 2 || words[0] != "UPDATE" {
		return change{}, false
	}
	c := change{set: Item{}, returnOld: s.ReturnValuesOnConditionCheckFailure == "ALL_OLD", refusal: conditionFailed}
	c.table = unquote(words[1])
	parameters := s.Parameters
	for words = words[2:]; len(words) > 0; {
		switch {
		case len(words) >= 4 && words[0] == "SET" && words[2] == "=" && words[3] == "?":
			c.set[unquote(words[1])] = parameters[0]
			parameters = parameters[1:]
			words = words[4:]
		case len(words) >= 2 && words[0] == "REMOVE":
			c.remove = append(c.remove, unquote(words[1]))
			words = words[2:]
		default:
			return change{}, false
		}
	}
	var tests []test
	for term := range strings.SplitSeq(where, " AND ") {
		quoted, comparison, _ := strings.Cut(term, " ")
		name := unquote(quoted)
		switch comparison {
		case "IS MISSING":
			tests = append(tests, test{name: name, operator: missing})
		case "= ?":
			if name == "id" {
				c.id = parameters[0].S
			}
			tests = append(tests, test{name, "=", parameters[0]})
			parameters = parameters[1:]
		default:
			return change{}, false
		}
	}
	c.condition = condition{tests}
	return c, true
}

func unquote(name string) string { return strings.Trim(name, `"`) }
