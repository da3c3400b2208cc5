// Package logs chooses the logger to use when the user has given none.
package logs

import "log/slog"

// Default returns the logger to use when the user has given none.
func Default() *slog.Logger { return slog.Default() }
