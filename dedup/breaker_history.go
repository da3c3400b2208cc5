package dedup

// A failureHistory knows which successes came after each key's first failure. It orders
// events by the number of failures before them, since two events can have the same time.
type failureHistory struct {
	failures     int
	firstFailure map[string]int // the number of each key's first failure

	// The most failures that had been seen when a successful message ended, and when one set out.
	atSuccessEnd, atSuccessStart int
}

func (h *failureHistory) noteSuccess(p passage) {
	h.atSuccessEnd = h.failures
	h.atSuccessStart = max(h.atSuccessStart, p.failures)
}

// noteFailure reports whether a successful message has ended, and whether one has
// set out, since the key first failed.
func (h *failureHistory) noteFailure(key string) (ended, setOut bool) {
	h.failures++
	first, failedBefore := h.firstFailure[key]
	if failedBefore {
		return h.atSuccessEnd >= first, h.atSuccessStart >= first
	}
	if h.firstFailure == nil || len(h.firstFailure) >= maxFailingKeys {
		h.firstFailure = map[string]int{}
	}
	h.firstFailure[key] = h.failures
	return false, false
}
