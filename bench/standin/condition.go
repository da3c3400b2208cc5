package standin

import (
	"cmp"
	"slices"
	"strconv"
)

// A condition holds if all the tests of any one of its alternatives pass, or if it is empty.
type condition [][]test

type test struct {
	name, operator string
	value          Value
}

const (
	exists  = "attribute_exists"
	missing = "attribute_not_exists"
)

// comparisons gives the results of cmp.Compare that each operator accepts.
var comparisons = map[string][]int{"=": {0}, "<": {-1}, "<=": {-1, 0}, ">=": {0, 1}}

func (c condition) holds(item Item) bool {
	for _, tests := range c {
		if !slices.ContainsFunc(tests, func(t test) bool { return !t.passes(item) }) {
			return true
		}
	}
	return len(c) == 0
}

func (t test) passes(item Item) bool {
	v, present := item[t.name]
	switch {
	case t.operator == exists:
		return present
	case t.operator == missing:
		return !present
	case v.S != "" && t.value.S != "":
		return slices.Contains(comparisons[t.operator], cmp.Compare(v.S, t.value.S))
	}
	have, haveErr := strconv.ParseFloat(v.N, 64)
	want, wantErr := strconv.ParseFloat(t.value.N, 64)
	return haveErr == nil && wantErr == nil && slices.Contains(comparisons[t.operator], cmp.Compare(have, want))
}
