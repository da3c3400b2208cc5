// Package pairings tests queues and stores together, on real servers. It is a
// module of its own, since it depends on every adapter.
package pairings
