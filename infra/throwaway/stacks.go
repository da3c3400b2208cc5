//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// CloudFormation cannot delete a bucket that holds objects, so it leaves this one to the removal.
const bucketTemplate = `
Resources:
  Bucket: {Type: "AWS::S3::Bucket", DeletionPolicy: Retain}
Outputs:
  BucketName: {Value: {Ref: Bucket}}
`

// createBucket uses a stack, so that the bucket is found and removed as everything else is.
func (r run) createBucket(ctx context.Context) (name string, err error) {
	// If an interrupt ended this call, the removal could look before the stack appeared.
	created, err := r.stacks.CreateStack(context.WithoutCancel(ctx), &cloudformation.CreateStackInput{
		StackName: aws.String(r.name + "-uploads"), TemplateBody: aws.String(bucketTemplate),
	})
	if err != nil {
		return "", err
	}
	stack, err := r.await(ctx, created.StackId, settled)
	if err != nil {
		return "", err
	}
	if stack.StackStatus != types.StackStatusCreateComplete {
		return "", statusError(stack)
	}
	return *stack.Outputs[0].OutputValue, nil
}

// list returns the run's stacks. CloudFormation lists a deleted stack, and its events, for 90 days.
func (r run) list(ctx context.Context) (stacks []types.StackSummary, err error) {
	for pages := cloudformation.NewListStacksPaginator(r.stacks, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, stack := range page.StackSummaries {
			if strings.HasPrefix(*stack.StackName, r.name+"-") {
				stacks = append(stacks, stack)
			}
		}
	}
	return stacks, nil
}

func (a account) deleteStack(ctx context.Context, id *string) error {
	before, err := a.await(ctx, id, settled)
	if err != nil || before.StackStatus == types.StackStatusDeleteComplete {
		return err
	}
	if _, err := a.stacks.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: id}); err != nil {
		return err
	}
	after, err := a.await(ctx, id, deletionEnded)
	if err != nil {
		return err
	}
	if after.StackStatus != types.StackStatusDeleteComplete {
		return statusError(after)
	}
	return nil
}

// A stack is in review until its change set is executed, which an interrupted SAM never does.
func settled(status types.StackStatus) bool {
	return status == types.StackStatusReviewInProgress || !strings.HasSuffix(string(status), "_IN_PROGRESS")
}

func deletionEnded(status types.StackStatus) bool {
	return status == types.StackStatusDeleteComplete || status == types.StackStatusDeleteFailed
}

func statusError(stack types.Stack) error {
	return fmt.Errorf("its status is %s: %s", stack.StackStatus, aws.ToString(stack.StackStatusReason))
}

func (a account) await(ctx context.Context, id *string, reached func(types.StackStatus) bool) (stack types.Stack, err error) {
	err = poll(ctx, func() (bool, error) {
		out, err := a.stacks.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: id})
		if err != nil {
			return false, err
		}
		stack = out.Stacks[0]
		return reached(stack.StackStatus), nil
	})
	return stack, err
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for delay := 50 * time.Millisecond; ; delay = min(2*delay, 5*time.Second) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A resource is known by its CloudFormation type and its physical id.
type resource struct{ kind, id string }

// outliving returns what a stack's deletion passed over, and the keys that it could only schedule for deletion.
func (a account) outliving(ctx context.Context, id *string) (retained, keys []resource, err error) {
	pages := cloudformation.NewDescribeStackEventsPaginator(a.stacks, &cloudformation.DescribeStackEventsInput{StackName: id})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, event := range page.StackEvents {
			r := resource{aws.ToString(event.ResourceType), aws.ToString(event.PhysicalResourceId)}
			switch {
			case r.id == "": // it was never created
			case event.ResourceStatus == types.ResourceStatusDeleteSkipped:
				retained = append(retained, r)
			case event.ResourceStatus == types.ResourceStatusDeleteComplete && r.kind == "AWS::KMS::Key":
				keys = append(keys, r)
			}
		}
	}
	return retained, keys, nil
}
