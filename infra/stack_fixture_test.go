//go:build stack

package infra_test

import (
	"cmp"
	"crypto/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsonce/sqsonce/internal/deadletter"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
	"github.com/sqsonce/sqsonce/internal/dev/provider"
)

// A stack is template.yaml, deployed to an emulator.
type stack struct {
	name     string
	buildDir string
	outputs  map[string]string
	cfg      aws.Config
	sqs      *sqs.Client
	provider *provider.Provider
	refunds  *provider.Provider
	writes   *writeCounter
	sqsonce  string // the command, installed outside the checkout
	sam      string
}

// deploy runs make deploy, as a user would, with orders and batched writes on.
func deploy(t *testing.T) *stack {
	if endpoint := os.Getenv(awstest.EndpointVariable); endpoint == "" || endpoint != os.Getenv("AWS_ENDPOINT_URL") {
		t.Fatal("this suite deploys a stack; run it with make test-stack or make test-localstack")
	}
	cfg, bin := awstest.Config(t), t.TempDir()
	s := &stack{
		name: "test-" + strings.ToLower(rand.Text()[:8]), buildDir: filepath.Join(t.TempDir(), "build"),
		cfg: cfg, sqs: sqs.NewFromConfig(cfg),
		provider: &provider.Provider{Decline: declined},
		refunds:  &provider.Provider{},
		sqsonce:  filepath.Join(bin, "sqsonce"), sam: must(filepath.Abs("../.tools/sam/bin/sam"))(t),
	}
	s.make(t, nil, "deploy", "STACK="+s.name, "DEPLOY_FLAGS=--no-confirm-changeset",
		"PARAMS=BatchWrites=true PaymentRetryDelay=1s PaymentUrl="+serve(t, s.provider)+" RefundUrl="+serve(t, s.refunds))
	s.connect(t)
	run(t, "..", []string{"GOBIN=" + bin}, "go", "install", "-buildvcs=false", "./cmd/sqsonce")
	return s
}

// deployDefaults deploys the same build as another stack, with orders and batched writes left out.
func (s *stack) deployDefaults(t *testing.T) *stack {
	other := *s
	other.name += "-default"
	other.provider = &provider.Provider{Decline: declined}
	run(t, s.buildDir, nil, s.sam, "deploy", "--stack-name", other.name, "--resolve-s3", "--capabilities", "CAPABILITY_IAM",
		"--parameter-overrides", "Architecture="+architecture(), "PaymentRetryDelay=1s", "PaymentUrl="+serve(t, other.provider))
	other.connect(t)
	return &other
}

// connect readies a stack that has just been deployed.
func (s *stack) connect(t *testing.T) {
	s.outputs = outputs(t, s.cfg, s.name)
	repair(t, s.cfg, s.name, readTemplate(t))
	s.countWrites(t)
}

// architecture is this machine's, on which the emulator runs the binaries.
func architecture() string { return strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1) }

func (s *stack) make(t *testing.T, env []string, args ...string) {
	t.Helper()
	run(t, "..", env, append([]string{"make", "ARCH=" + architecture(), "BUILD_DIR=" + s.buildDir}, args...)...)
}

// serve returns the URL at which functions reach h. Those in containers need
// the two variables, which infra/with-localstack sets.
func serve(t *testing.T, h http.Handler) string {
	bind := cmp.Or(os.Getenv("SQSONCE_TEST_PROVIDER_BIND"), "127.0.0.1")
	server := &httptest.Server{Listener: must(net.Listen("tcp", bind+":0"))(t), Config: &http.Server{Handler: h}}
	server.Start()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, bind, cmp.Or(os.Getenv("SQSONCE_TEST_PROVIDER_HOST"), bind), 1)
}

func outputs(t *testing.T, cfg aws.Config, name string) map[string]string {
	described := must(cloudformation.NewFromConfig(cfg).DescribeStacks(t.Context(), &cloudformation.DescribeStacksInput{StackName: &name}))(t)
	found := map[string]string{}
	for _, o := range described.Stacks[0].Outputs {
		found[*o.OutputKey] = *o.OutputValue
	}
	return found
}

// functions returns the names of the functions that were deployed.
func (s *stack) functions() (names []string) {
	for output, name := range s.outputs {
		if strings.HasSuffix(output, "FunctionName") {
			names = append(names, name)
		}
	}
	return names
}

// send gives each FIFO message its own deduplication id, so that SQS passes the duplicates on.
func (s *stack) send(t *testing.T, consumer, group string, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		in := &sqs.SendMessageInput{QueueUrl: aws.String(s.outputs[consumer+"QueueUrl"]), MessageBody: &body}
		if group != "" {
			in.MessageGroupId, in.MessageDeduplicationId = &group, aws.String(rand.Text())
		}
		must(s.sqs.SendMessage(t.Context(), in))(t)
	}
}

// drain waits until every message in a consumer's queue is acknowledged. That
// takes less than the visibility timeout only if retries are brought forward.
func (s *stack) drain(t *testing.T, consumer string) {
	t.Helper()
	in := &sqs.GetQueueAttributesInput{
		QueueUrl:       aws.String(s.outputs[consumer+"QueueUrl"]),
		AttributeNames: []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameAll},
	}
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		a := must(s.sqs.GetQueueAttributes(t.Context(), in))(t).Attributes
		waiting, inFlight := a["ApproximateNumberOfMessages"], a["ApproximateNumberOfMessagesNotVisible"]
		if waiting == "0" && inFlight == "0" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s still has %s messages waiting and %s in flight", consumer, waiting, inFlight)
		}
	}
}

// takeDeadLetters empties a dead-letter queue, and returns the reasons given for each body.
func (s *stack) takeDeadLetters(t *testing.T, consumer string) map[string]string {
	t.Helper()
	url, reasons := s.outputs[consumer+"DeadLetterQueueUrl"], map[string]string{}
	for {
		in := &sqs.ReceiveMessageInput{QueueUrl: &url, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}}
		messages := must(s.sqs.ReceiveMessage(t.Context(), in))(t).Messages
		if len(messages) == 0 {
			return reasons
		}
		for _, m := range messages {
			reason := deadletter.Parse(aws.ToString(m.MessageAttributes[deadletter.Attribute].StringValue)).Reason
			reasons[*m.Body] += cmp.Or(reason, "none")
			must(s.sqs.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: m.ReceiptHandle}))(t)
		}
	}
}

// value returns a string or number from an item in the table that an output names.
func (s *stack) value(t *testing.T, output, id, attribute string) string {
	t.Helper()
	return s.valueAt(t, output, map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: id}}, attribute)
}

func (s *stack) valueAt(t *testing.T, output string, key map[string]types.AttributeValue, attribute string) string {
	t.Helper()
	out := must(dynamodb.NewFromConfig(s.cfg).GetItem(t.Context(), &dynamodb.GetItemInput{
		TableName: aws.String(s.outputs[output]), ConsistentRead: aws.Bool(true),
		Key: key,
	}))(t)
	switch v := out.Item[attribute].(type) {
	case *types.AttributeValueMemberN:
		return v.Value
	case *types.AttributeValueMemberS:
		return v.Value
	}
	return ""
}
