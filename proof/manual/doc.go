// Package manual checks the documentation: its Go code compiles, and its links lead somewhere.
package manual
