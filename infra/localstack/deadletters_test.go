//go:build localstack

package localstack

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/infra/internal/suite"
	"github.com/sqsonce/sqsonce/internal/dev/awstest"
)

func TestOurDeadLettersTakeEffectOnceWhenMovedBack(t *testing.T) {
	t.Parallel()
	for name, moveBack := range map[string]func(*testing.T, consumer){
		"by sqsonce": func(t *testing.T, c consumer) { c.redrive(t) },
		"by a move task of SQS": func(t *testing.T, c consumer) {
			in := &sqs.StartMessageMoveTaskInput{SourceArn: new(awstest.QueueARN(c.cfg, c.DLQURL)), DestinationArn: &c.QueueARN}
			suite.Must(c.sqs.StartMessageMoveTask(t.Context(), in))(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, inventory())
			early := order("early", "gadget", 4)
			c.send(t, early, early)
			c.await(t, 2)
			suite.Expect(t, "dead letters", c.deadLetters(t), map[string][]string{"permanent": {early, early}})

			suite.Must(dynamodb.NewFromConfig(c.cfg).PutItem(t.Context(), &dynamodb.PutItemInput{
				TableName: &c.DataTable,
				Item: map[string]types.AttributeValue{
					"id":        &types.AttributeValueMemberS{Value: "stock#gadget"},
					"available": &types.AttributeValueMemberN{Value: "10"},
				},
			}))(t)
			moveBack(t, c)
			c.await(t, 4)
			suite.Expect(t, "stock", c.values(t, "available")["stock#gadget"], "6")
			suite.Expect(t, "dead letters afterwards", c.deadLetters(t), map[string][]string{})
		})
	}
}

func TestWhatTheRedrivePolicyMovedIsListedAndRedriven(t *testing.T) {
	t.Parallel()
	cfg := inventory()
	cfg.MaxReceives = 3
	c := create(t, cfg)
	stranded := order("stranded", "widget", 5)
	c.send(t, stranded)

	// Each receive is given up, as when a function cannot start.
	for receives := 0; ; receives++ {
		messages := suite.Must(c.sqs.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &c.QueueURL}))(t).Messages
		if len(messages) == 0 || receives > cfg.MaxReceives {
			suite.Expect(t, "receives before SQS moved it", receives, cfg.MaxReceives)
			break
		}
		in := &sqs.ChangeMessageVisibilityInput{QueueUrl: &c.QueueURL, ReceiptHandle: messages[0].ReceiptHandle}
		suite.Must(c.sqs.ChangeMessageVisibility(t.Context(), in))(t)
	}
	suite.Expect(t, "dead letters", c.deadLetters(t), map[string][]string{"unknown": {stranded}})

	c.launch(t)
	c.redrive(t)
	c.await(t, 1)
	suite.Expect(t, "stock", c.values(t, "available"), map[string]string{"stock#widget": "95"})
	suite.Expect(t, "dead letters afterwards", c.deadLetters(t), map[string][]string{})
}
