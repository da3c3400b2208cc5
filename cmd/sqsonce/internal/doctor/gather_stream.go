package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/sqsonce/sqsonce/internal/stream"
)

// serviceOf returns the service in an ARN, or "" if it is not one.
func serviceOf(resource string) string {
	a, _ := arn.Parse(resource)
	return a.Service
}

func readsQueue(s source) bool { return serviceOf(aws.ToString(s.EventSourceArn)) == "sqs" }

// streamSource returns the sort of stream that a mapping reads, or "" if it reads none.
func streamSource(s source) stream.Source {
	if s.SelfManagedEventSource != nil {
		return stream.Kafka
	}
	switch service := stream.Source(serviceOf(aws.ToString(s.EventSourceArn))); service {
	case stream.Kinesis, stream.DynamoDB, stream.Kafka:
		return service
	}
	return ""
}

// nameIn returns the name in the ARN of a table, a stream or a stream's consumer. It takes a bare name too.
func nameIn(resource string) string {
	if segments := strings.Split(resource, "/"); len(segments) > 1 {
		return segments[1]
	}
	return resource
}

func (g gatherer) readStream(ctx context.Context, c *consumer, s source) streamMapping {
	sourceARN := aws.ToString(s.EventSourceArn)
	m := streamMapping{
		source:          streamSource(s),
		name:            nameIn(sourceARN),
		reportsFailures: slices.Contains(s.FunctionResponseTypes, types.FunctionResponseTypeReportBatchItemFailures),
		disabled:        disabled(s),
		latest:          s.StartingPosition == types.EventSourcePositionLatest,
		bisects:         aws.ToBool(s.BisectBatchOnFunctionError),
		provisioned:     s.ProvisionedPollerConfig != nil,
		unpacks:         strings.Contains(sourceARN, "/consumer/") && aws.ToInt32(s.ParallelizationFactor) > 1,
		maxRetries:      unlimited,
		maxAge:          int(aws.ToInt32(s.MaximumRecordAgeInSeconds)),
	}
	if m.source == stream.Kafka {
		m.name = strings.Join(s.Topics, ",")
	}
	if s.MaximumRetryAttempts != nil {
		m.maxRetries = int(*s.MaximumRetryAttempts)
	}
	if k := s.SelfManagedKafkaEventSourceConfig; k != nil {
		m.shareGroup = k.ConsumptionMode == types.KafkaEventSourceMappingConsumptionModeQueue
	}
	if d := s.DestinationConfig; d != nil && d.OnFailure != nil {
		m.onFailure = aws.ToString(d.OnFailure.Destination)
	}
	if serviceOf(m.onFailure) == "sqs" {
		_, m.onFailureGone = g.readQueue(ctx, c, m.onFailure)
	}
	return m
}
