package doctor

import (
	"time"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
)

// A consumer is what is known of one function, version or alias. Times are in
// seconds. A fact that could not be read is zero or nil, and has an entry in unchecked.
type consumer struct {
	name           string
	timeout        int
	reserved       *int          // reserved concurrency
	demand         int           // the most invocations that all the function's queues may ask for at once
	attempts       int           // the handler's attempt limit, if it is known to have one
	usesLibrary    bool          // it has DEDUP_TABLE
	retryDelay     time.Duration // from RETRY_DELAY; zero for the default
	logLevel       string        // below which Lambda drops its lines, if it logs as JSON
	deadLetterURL  string
	idempotencyOff bool
	batchesWrites  bool
	managed        bool // runs on Managed Instances
	namesNoTable   bool
	table          *table
	mappings       []mapping
	unchecked      []Finding
}

type mapping struct {
	queueName                        string
	batchSize, window                int
	fifo, reportsFailures, disabled  bool
	filtered, shared, deadLetterGone bool // shared: another mapping reads the queue too
	queueGone                        bool
	queue, deadLetter                *queue
}

type queue struct {
	visibility, retention, maxReceives int
	deadLetterARN                      string
	contentDedup                       bool
}

type table struct {
	label        string
	gone, global bool
	ttl          *ttl
	schema       records.Schema
	layout       layout
}

type ttl struct {
	enabled   bool
	attribute string
}
