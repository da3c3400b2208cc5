package infra_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
)

// run is [suite.Run] in another directory, with more in the environment.
func run(t *testing.T, dir string, env []string, command ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	return suite.Output(t, cmd)
}
