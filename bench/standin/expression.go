package standin

import (
	"fmt"
	"strings"
)

// A write is a PutItem or an UpdateItem, or the like in a transaction.
type write struct {
	TableName                             string
	Item, Key                             Item
	ConditionExpression, UpdateExpression string
	ExpressionAttributeNames              map[string]string
	ExpressionAttributeValues             Item
	ReturnValuesOnConditionCheckFailure   string
}

func (w write) change() (c change, err error) {
	c = change{returnOld: w.ReturnValuesOnConditionCheckFailure == "ALL_OLD", refusal: conditionFailed}
	c.condition, err = w.condition()
	if err != nil {
		return c, err
	}
	if w.Item != nil {
		c.address = address{w.TableName, w.Item["id"].S}
		c.replace = true
		c.set = w.Item
		return c, nil
	}
	c.address = address{w.TableName, w.Key["id"].S}
	verb, clauses, _ := strings.Cut(w.UpdateExpression, " ")
	values := Item{}
	separator := " "
	switch verb {
	case "SET":
		c.set = values
		separator = " = "
	case "ADD":
		c.add = values
	default:
		return c, fmt.Errorf("cannot read the update %q", w.UpdateExpression)
	}
	for clause := range strings.SplitSeq(clauses, ", ") {
		name, placeholder, _ := strings.Cut(clause, separator)
		value, ok := w.ExpressionAttributeValues[placeholder]
		if !ok {
			return c, fmt.Errorf("cannot read the update %q", w.UpdateExpression)
		}
		values[w.name(name)] = value
	}
	return c, nil
}

// condition reads alternatives that are joined by OR, each of tests that are joined by AND.
func (w write) condition() (c condition, err error) {
	if w.ConditionExpression == "" {
		return nil, nil
	}
	for alternative := range strings.SplitSeq(w.ConditionExpression, " OR ") {
		if strings.HasPrefix(alternative, "(") && strings.HasSuffix(alternative, ")") {
			alternative = alternative[1 : len(alternative)-1]
		}
		var tests []test
		for term := range strings.SplitSeq(alternative, " AND ") {
			t, ok := w.test(term)
			if !ok {
				return nil, fmt.Errorf("cannot read the condition %q", w.ConditionExpression)
			}
			tests = append(tests, t)
		}
		c = append(c, tests)
	}
	return c, nil
}

func (w write) test(term string) (test, bool) {
	if function, argument, isCall := strings.Cut(term, "("); isCall {
		name := strings.TrimSuffix(argument, ")")
		known := function == exists || function == missing
		return test{name: w.name(name), operator: function}, known && !strings.ContainsAny(name, "() ")
	}
	words := strings.Fields(term)
	if len(words) != 3 {
		return test{}, false
	}
	value, given := w.ExpressionAttributeValues[words[2]]
	return test{w.name(words[0]), words[1], value}, given && comparisons[words[1]] != nil
}

func (w write) name(word string) string {
	if name, ok := w.ExpressionAttributeNames[word]; ok {
		return name
	}
	return word
}
