package pgstore

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/sqsonce/sqsonce/dedup"
)

// Scan yields every record that is not completed, in order of id, expired ones too.
// It reads a page at a time, and holds no connection between pages. It stops after an error.
func (s *Store) Scan(ctx context.Context) iter.Seq2[dedup.Record, error] {
	const pageSize = 500
	return func(yield func(dedup.Record, error) bool) {
		t, err := s.table(ctx)
		if err != nil {
			yield(dedup.Record{}, err)
			return
		}
		for after := ""; ; {
			var page []dedup.Record
			err := s.use(ctx, func(conn *pgx.Conn) (err error) {
				page, err = queryRecords(ctx, conn, t.page, after, string(dedup.StatusCompleted), pageSize)
				return err
			})
			if err != nil {
				yield(dedup.Record{}, err)
				return
			}
			for _, r := range page {
				if !yield(r, nil) {
					return
				}
				after = r.ID
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}
