package sqsqueue

import (
	"time"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/metrics"
)

func (h *Handler) writeMetrics(results []dedup.Result, took time.Duration) {
	batch := metrics.Batch{Consumer: h.consumer.Name(), Results: results, DeadLetters: h.cfg.DeadLetterURL != "", Took: took}
	line := batch.Line(time.Now())
	h.metrics.Lock()
	defer h.metrics.Unlock()
	_, _ = h.cfg.Metrics.Write(line) // metrics must not put the response at risk
}
