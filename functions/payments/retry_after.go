package main

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// longestWait is the longest that SQS can hide a message.
const longestWait = 12 * time.Hour

// retryAfter reads a Retry-After header, which holds seconds or a date. It reports
// false if the header is missing or malformed.
func retryAfter(header string) (time.Duration, bool) {
	seconds, err := strconv.ParseUint(header, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestWait), true
	}
	date, err := http.ParseTime(header)
	if err != nil {
		return 0, false
	}
	return min(max(time.Until(date), 0), longestWait), true
}
