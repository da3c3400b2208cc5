package dlq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/sqsonce/sqsonce/internal/stream"
)

// An Invoker is the part of *lambda.Client that replays records.
type Invoker interface {
	Invoke(context.Context, *lambda.InvokeInput, ...func(*lambda.Options)) (*lambda.InvokeOutput, error)
}

// errUnreachable marks a failure that the function's next record would meet too.
var errUnreachable = errors.New("cannot invoke the function")

// invoke gives a record to a function. It returns nil only if that answers that the record is done.
func invoke(ctx context.Context, client Invoker, function string, record *stream.Record) error {
	payload, err := json.Marshal(stream.Letter{Record: record})
	if err != nil {
		return err
	}
	out, err := client.Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: payload})
	if _, tooLarge := errors.AsType[*types.RequestTooLargeException](err); tooLarge {
		return fmt.Errorf("at %d bytes, the letter is too large for an invocation", len(payload))
	} else if err != nil {
		return fmt.Errorf("%w: %w", errUnreachable, err)
	}
	if out.FunctionError != nil {
		var failure struct{ ErrorMessage string }
		_ = json.Unmarshal(out.Payload, &failure) // the kind of error is then all that is known
		return fmt.Errorf("the function failed: %s", cmp.Or(failure.ErrorMessage, *out.FunctionError))
	}
	var answer stream.ReplayAnswer
	if json.Unmarshal(out.Payload, &answer) != nil || answer.Outcome == "" {
		return errors.New("the function's answer is not that of a lambdastream.Handler")
	}
	if answer.Done {
		return nil
	}
	verdict := cmp.Or(string(answer.Reason), string(answer.Outcome))
	return errors.New(strings.TrimSuffix(verdict+": "+answer.Error, ": "))
}
