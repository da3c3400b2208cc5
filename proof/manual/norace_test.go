//go:build !race

package manual

var buildFlags []string
