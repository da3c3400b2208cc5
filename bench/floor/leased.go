package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"
)

// payInOrder claims each message while it completes the one before.
func (f floor) payInOrder(ctx context.Context, messages []message) error {
	var completions errgroup.Group
	for i, m := range messages {
		_, err := f.db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &f.records, Item: record(m, "INPROGRESS"), ConditionExpression: aws.String("attribute_not_exists(id)")})
		if _, duplicate := errors.AsType[*types.ConditionalCheckFailedException](err); duplicate {
			continue
		}
		err = errors.Join(err, completions.Wait())
		if err != nil {
			return err
		}
		err = f.charge(ctx, m)
		if err != nil {
			return err
		}
		complete := func() error {
			_, err := f.db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &f.records, Item: record(m, "COMPLETED")})
			return err
		}
		if i == len(messages)-1 {
			return complete()
		}
		completions.Go(complete)
	}
	return completions.Wait()
}

// payTogether claims up to 25 new messages in one request, and completes them in another.
func (f floor) payTogether(ctx context.Context, messages []message) error {
	err := f.execute(ctx, `INSERT INTO "`+f.records+`" VALUE {'status': ?, 'id': ?}`, "INPROGRESS", messages)
	if err != nil {
		return err
	}
	var charges errgroup.Group
	for _, m := range messages {
		charges.Go(func() error { return f.charge(ctx, m) })
	}
	err = charges.Wait()
	if err != nil {
		return err
	}
	return f.execute(ctx, `UPDATE "`+f.records+`" SET "status" = ? WHERE "id" = ?`, "COMPLETED", messages)
}

func (f floor) execute(ctx context.Context, statement, status string, messages []message) error {
	in := new(dynamodb.BatchExecuteStatementInput)
	for _, m := range messages {
		r := record(m, status)
		in.Statements = append(in.Statements, types.BatchStatementRequest{Statement: &statement, Parameters: []types.AttributeValue{r["status"], r["id"]}})
	}
	out, err := f.db.BatchExecuteStatement(ctx, in)
	if err != nil {
		return err
	}
	for _, r := range out.Responses {
		if r.Error != nil {
			return fmt.Errorf("a statement was refused with %s", r.Error.Code)
		}
	}
	return nil
}

func (f floor) charge(ctx context.Context, m message) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("PAYMENT_URL"), strings.NewReader(m.body))
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", m.OrderID)
	resp, err := f.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= 300 {
		return fmt.Errorf("the provider answered %d", resp.StatusCode)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
