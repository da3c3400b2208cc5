package records

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/internal/powertools"
	"github.com/sqsonce/sqsonce/internal/recorditem"
)

// A Change is what an operator can do to a record.
type Change int

// The changes.
const (
	MarkDone  Change = iota // the effect happened
	MarkRetry               // it did not
	MarkSent                // its outbox has been sent
	Forget                  // delete the record
)

// Allows returns the reason, if any, for which the change must not be made.
func (e Entry) Allows(c Change) error {
	switch {
	case e.State == Absent:
		return fmt.Errorf("there is no record %s", e.ID)
	case c == MarkSent && e.State != Committed:
		return fmt.Errorf("%s has no unsent messages", e.ID)
	case c == MarkSent:
	case e.State == Running && e.LeaseEnd.IsZero():
		return fmt.Errorf("%s has a live lease with no end, which sqsonce did not write", e.ID)
	case e.State == Running:
		return fmt.Errorf("%s has a live lease; try again after %s", e.ID, e.LeaseEnd.Format(time.RFC3339))
	case e.State == Committed:
		return fmt.Errorf("%s holds unsent messages, which a change would lose; use record send", e.ID)
	case e.State == Unknown:
		return fmt.Errorf("%s is not a record that this release can read", e.ID)
	case e.State == Done && c != Forget:
		return fmt.Errorf("%s is already done; to let it run again, use record forget", e.ID)
	case c == MarkRetry && !e.Doubt:
		return fmt.Errorf("%s is not in doubt: its next delivery runs as it is", e.ID)
	}
	return nil
}

// Apply makes the change if the record is still as shown, and returns the
// result. A record that remains lasts for retention, or longer if it already did.
func (t *Table) Apply(ctx context.Context, shown Entry, c Change, retention time.Duration) (Entry, error) {
	if err := shown.Allows(c); err != nil {
		return shown, err
	}
	owner := resolvedBy + rand.Text()
	var err error
	if c == Forget {
		cond, names, values := unchanged(shown)
		_, err = t.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: &t.name, Key: key(shown.ID),
			ConditionExpression: &cond, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		})
		if err == nil {
			return read(shown.ID, nil, time.Now()), nil
		}
	} else {
		var out *dynamodb.UpdateItemOutput
		if out, err = t.client.UpdateItem(ctx, t.settle(shown, c, owner, retention)); err == nil {
			return read(shown.ID, out.Attributes, time.Now()), nil
		}
	}
	if _, refused := errors.AsType[*types.ConditionalCheckFailedException](err); !refused {
		return shown, fmt.Errorf("%w; see with record get whether %s was changed", t.failed("writing to", err), shown.ID)
	}

	// The SDK may have repeated a write that had landed.
	found, err := t.Get(ctx, shown.ID)
	if err != nil {
		return shown, err
	}
	if o, ok := found.item[recorditem.Owner].(*types.AttributeValueMemberS); ok && o.Value == owner || c == Forget && len(found.item) == 0 {
		return found, nil
	}
	return found, fmt.Errorf("%s changed after it was shown (its state is now %s), so it was left alone; look at it again", shown.ID, found.State)
}

// mayBeShared matches ids that end in a digest, as those of Powertools do.
// They are settled in the form that it honours. Consumers read
// that form like the other, so a plain id that happens to match comes to no harm.
var mayBeShared = regexp.MustCompile(`#([0-9a-f]{32,}|[A-Za-z0-9+/]{22,}={0,2})$`)

// settle is an update rather than a put, to keep attributes that it does not
// know. The new owner shuts out any late write from the attempt in doubt.
func (t *Table) settle(shown Entry, c Change, owner string, retention time.Duration) *dynamodb.UpdateItemInput {
	cond, names, values := unchanged(shown)
	status, set, remove := dedup.StatusCompleted, "#status = :next, #owner = :by, #expiration = :until", "#failures, #error"
	switch shared := mayBeShared.MatchString(shown.ID) && !strings.HasPrefix(shown.ID, "step:"); {
	case c == MarkSent:
		names["#outbox"], remove = recorditem.Outbox, remove+", #outbox"
	case c == MarkDone && shared:
		names["#data"], values[":null"], set = recorditem.Data, str("null"), set+", #data = if_not_exists(#data, :null)"
	case c == MarkRetry && shared:
		status, set, remove = dedup.StatusInProgress, set+", #in_progress_expiration = :mark", remove+", #doubt"
		values[":mark"] = &types.AttributeValueMemberN{Value: strconv.FormatInt(powertools.ReleaseMark().UnixMilli(), 10)}
	case c == MarkRetry:
		status, remove = dedup.StatusReleased, remove+", #doubt"
	}
	if status != dedup.StatusInProgress {
		remove += ", #in_progress_expiration"
	}
	update := "SET " + set + " REMOVE " + remove
	until := max(time.Now().Add(retention).Unix(), shown.Expires.Unix())
	values[":next"], values[":by"] = str(string(status)), str(owner)
	values[":until"] = &types.AttributeValueMemberN{Value: strconv.FormatInt(until, 10)}
	return &dynamodb.UpdateItemInput{
		TableName: &t.name, Key: key(shown.ID), UpdateExpression: &update, ReturnValues: types.ReturnValueAllNew,
		ConditionExpression: &cond, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
	}
}

// unchanged is the condition that the record is still as shown. Each attribute's
// placeholder is its name after a "#".
func unchanged(shown Entry) (cond string, names map[string]string, values item) {
	var terms []string
	names, values = map[string]string{}, item{}
	for _, name := range []string{
		recorditem.Status, recorditem.Owner, recorditem.LeaseEnd, recorditem.Expires,
		recorditem.Doubt, recorditem.Failures, recorditem.Error, recorditem.Fingerprint,
	} {
		names["#"+name] = name
		if v, ok := shown.item[name]; ok {
			terms, values[":"+name] = append(terms, "#"+name+" = :"+name), v
		} else {
			terms = append(terms, "attribute_not_exists(#"+name+")")
		}
	}
	return strings.Join(terms, " AND "), names, values
}
