// Package interop tests consumers against the real Powertools packages, on one
// table. Run it with make test-powertools.
package interop
