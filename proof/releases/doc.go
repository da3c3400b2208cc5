// Package releases checks that functions built from the first release and from the
// working tree can share one table, as they do in a rolling deployment and after a
// rollback. Run it with make test-releases.
//
// It exports the first release from git, so it needs the full history.
package releases
