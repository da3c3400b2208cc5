//go:build race

package manual

// With the test's own flags, the packages that other tests compiled are reused.
var (
	buildFlags = []string{"-race"}
	buildEnv   = []string{"CGO_ENABLED=1"}
)
