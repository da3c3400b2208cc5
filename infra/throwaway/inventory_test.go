//go:build stack && unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/infra/internal/awsjson"
	"github.com/sqsonce/sqsonce/infra/internal/suite"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

// An emulator stands in for the user's account. No other test may be using it.
type emulator struct{ cfg aws.Config }

const emulatorAccount = "000000000000"

func findEmulator(t *testing.T) emulator {
	if endpoint := os.Getenv(awstest.EndpointVariable); endpoint == "" || endpoint != os.Getenv("AWS_ENDPOINT_URL") {
		t.Fatal("this rehearsal needs an emulator; run it with make test-stack")
	}
	return emulator{awstest.Config(t)}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createStack makes a stack of the resources that are given in YAML.
func (e emulator) createStack(t *testing.T, name, resources string) {
	a := account{stacks: cloudformation.NewFromConfig(e.cfg)}
	created := suite.Must(a.stacks.CreateStack(t.Context(), &cloudformation.CreateStackInput{StackName: &name, TemplateBody: aws.String("Resources:" + resources)}))(t)
	if stack := suite.Must(a.await(t.Context(), created.StackId, settled))(t); stack.StackStatus != types.StackStatusCreateComplete {
		t.Fatal(statusError(stack))
	}
}

func (e emulator) stacksEver(t *testing.T) []types.StackSummary {
	return suite.Must(cloudformation.NewFromConfig(e.cfg).ListStacks(t.Context(), nil))(t).StackSummaries
}

// inventory asks each service what it holds, and so does not share the removal's trust in CloudFormation.
func (e emulator) inventory(t *testing.T) (found []string) {
	ctx := t.Context()
	add := func(kind string, names ...string) {
		for _, name := range names {
			found = append(found, kind+" "+name)
		}
	}
	for _, stack := range e.stacksEver(t) {
		if stack.StackStatus != types.StackStatusDeleteComplete {
			add("stack", *stack.StackName)
		}
	}
	add("table", suite.Must(dynamodb.NewFromConfig(e.cfg).ListTables(ctx, nil))(t).TableNames...)
	add("queue", suite.Must(sqs.NewFromConfig(e.cfg).ListQueues(ctx, nil))(t).QueueUrls...)
	for _, bucket := range suite.Must(s3.NewFromConfig(e.cfg).ListBuckets(ctx, nil))(t).Buckets {
		add("bucket", *bucket.Name)
	}
	for _, function := range suite.Must(lambda.NewFromConfig(e.cfg).ListFunctions(ctx, nil))(t).Functions {
		add("function", *function.FunctionName)
	}

	var lists struct {
		LogGroups   []struct{ LogGroupName string }
		EventBuses  []struct{ Name string }
		StreamNames []string
	}
	check(t, awsjson.Logs.Call(ctx, e.cfg, "DescribeLogGroups", awsjson.Input{}, &lists))
	check(t, awsjson.Events.Call(ctx, e.cfg, "ListEventBuses", awsjson.Input{}, &lists))
	check(t, awsjson.Kinesis.Call(ctx, e.cfg, "ListStreams", awsjson.Input{}, &lists))
	for _, group := range lists.LogGroups {
		add("log group", group.LogGroupName)
	}
	for _, bus := range lists.EventBuses {
		add("bus", bus.Name)
	}
	add("stream", lists.StreamNames...)
	slices.Sort(found)
	return found
}

// mustEndAsItBegan fails the test if, at its end, anything has been added or removed.
func (e emulator) mustEndAsItBegan(t *testing.T, test func(*testing.T)) {
	before := e.inventory(t)
	test(t)
	if after := e.inventory(t); !slices.Equal(after, before) {
		t.Errorf("the account held:\n%s\n\nand now holds:\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
	}
}
