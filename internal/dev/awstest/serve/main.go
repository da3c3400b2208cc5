// Command serve runs the emulator for package awstest. It prints the emulator's
// URL, and serves until its standard input is closed.
package main

import (
	"fmt"
	"io"
	"os"

	"github.com/sqsonce/sqsonce/internal/dev/emulator"
)

func main() {
	// The emulator is never stopped, because that would wait for its long polls.
	url, _ := emulator.Start()
	fmt.Println(url)
	_, _ = io.Copy(io.Discard, os.Stdin) // an error also means that the tests have gone
}
