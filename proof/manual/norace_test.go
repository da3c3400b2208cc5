//go:build !race

package manual

var buildFlags, buildEnv []string
