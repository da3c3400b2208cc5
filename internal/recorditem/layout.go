package recorditem

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Layout has the fields of dynamostore.Layout, which documents them.
type Layout struct {
	KeyAttr, StatusAttr, ExpiryAttr, InProgressExpiryAttr, DataAttr string
	SortKeyAttr, StaticPKValue                                      string
	KeyPrefix, StaticSKValue                                        string
}

// Names returns where the layout puts each part of a record, and any reason why it cannot work.
func (l Layout) Names() (Names, error) {
	names := Names{
		ID:       cmp.Or(l.KeyAttr, ID),
		Status:   cmp.Or(l.StatusAttr, Status),
		Expires:  cmp.Or(l.ExpiryAttr, Expires),
		LeaseEnd: cmp.Or(l.InProgressExpiryAttr, LeaseEnd),
		Data:     cmp.Or(l.DataAttr, Data),
		Prefix:   l.KeyPrefix,
	}
	if l.StaticPKValue != "" {
		names.Fixed = names.ID
		names.FixedValue = l.StaticPKValue
		names.ID = l.SortKeyAttr
	} else {
		names.Fixed = l.SortKeyAttr
		names.FixedValue = l.StaticSKValue
	}
	if err := l.checkKeys(); err != nil {
		return names, err
	}
	used := map[string]bool{}
	for _, name := range append(names.All(), names.Fixed) {
		if used[name] {
			return names, fmt.Errorf("the Layout gives the attribute %q two uses", name)
		}
		used[name] = true
	}
	return names, nil
}

func (l Layout) checkKeys() error {
	switch {
	case l.StaticPKValue != "" && l.StaticSKValue != "":
		return errors.New("Layout.StaticPKValue (key-value) and StaticSKValue (sort-value) leave no key to hold a record's id; set only one")
	case (l.SortKeyAttr == "") != (l.StaticPKValue+l.StaticSKValue == ""):
		return errors.New("Layout.SortKeyAttr (sort) must be set together with either StaticSKValue (sort-value) or StaticPKValue (key-value)")
	case l.StaticPKValue != "" && l.KeyPrefix != "":
		return errors.New("Layout.KeyPrefix (prefix) cannot go with StaticPKValue (key-value), which is the whole partition key")
	}
	return nil
}

// Keys names the table's partition key, and its sort key if it has one.
func (l Layout) Keys() (partition, sort string) { return cmp.Or(l.KeyAttr, ID), l.SortKeyAttr }

// Apart reports whether a key alone tells a record from a table's other items.
func (l Layout) Apart() bool { return l.KeyPrefix != "" || l.SortKeyAttr != "" }

// A setting is one field of a Layout, under its name in the text form.
type setting struct {
	name  string
	value *string
}

func (l *Layout) settings() []setting {
	return []setting{
		{"key", &l.KeyAttr}, {"sort", &l.SortKeyAttr}, {"prefix", &l.KeyPrefix},
		{"sort-value", &l.StaticSKValue}, {"key-value", &l.StaticPKValue}, {"expiry", &l.ExpiryAttr},
		{"status", &l.StatusAttr}, {"in-progress-expiry", &l.InProgressExpiryAttr}, {"data", &l.DataAttr},
	}
}

// String returns the text that [ParseLayout] reads.
func (l Layout) String() string {
	escape := strings.NewReplacer("%", "%25", ",", "%2C", " ", "%20")
	var parts []string
	for _, s := range l.settings() {
		if *s.value != "" {
			parts = append(parts, s.name+"="+escape.Replace(*s.value))
		}
	}
	return strings.Join(parts, ",")
}

// ParseLayout reads the text form that dynamostore.ParseLayout documents.
func ParseLayout(text string) (Layout, error) {
	var l Layout
	if strings.TrimSpace(text) == "" {
		return l, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		if err := l.set(part); err != nil {
			return Layout{}, fmt.Errorf("layout %q: %w", text, err)
		}
	}
	if _, err := l.Names(); err != nil {
		return Layout{}, fmt.Errorf("layout %q: %w", text, err)
	}
	return l, nil
}

// set takes one NAME=VALUE.
func (l *Layout) set(part string) error {
	name, escaped, _ := strings.Cut(part, "=")
	name = strings.TrimSpace(name)
	settings := l.settings()
	i := slices.IndexFunc(settings, func(s setting) bool { return s.name == name })
	if i < 0 {
		var known []string
		for _, s := range settings {
			known = append(known, s.name)
		}
		return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
	}
	value, err := url.PathUnescape(strings.TrimSpace(escaped))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w; write a percent sign as %%25", name, err)
	case value == "":
		return fmt.Errorf("%s has no value", name)
	case *settings[i].value != "":
		return fmt.Errorf("%s is given twice", name)
	}
	*settings[i].value = value
	return nil
}
