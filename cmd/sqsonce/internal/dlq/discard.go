package dlq

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// Discard deletes these letters of a listing and no others, whatever has arrived since.
func Discard(ctx context.Context, client Client, queue string, letters []Letter) (err error) {
	wanted := map[string]bool{}
	for _, l := range letters {
		for _, m := range l.messages {
			wanted[m.ID] = true
		}
	}
	s, err := openScan(ctx, client, queue)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close(ctx)) }()
	for len(wanted) > 0 {
		messages, err := s.next(ctx, sqsapi.MaxEntries)
		if err != nil {
			return err
		}
		if len(messages) == 0 {
			return fmt.Errorf("%d of the messages were not found again, so another reader may have them; the rest were discarded", len(wanted))
		}
		var found []Letter
		for _, m := range messages {
			if wanted[m.ID] {
				found = append(found, m)
				delete(wanted, m.ID)
			}
		}
		if err := s.delete(ctx, found); err != nil {
			return err
		}
	}
	return nil
}
