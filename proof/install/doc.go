// Package install checks that a user can install the library, the adapters and
// the command from a git URL, with no replace. Run it with make test-install.
//
// It installs the last commit, so it does not see uncommitted changes.
package install
