package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsonce/sqsonce/internal/dev/emulator"
	"github.com/sqsonce/sqsonce/internal/dev/tables"
	"github.com/sqsonce/sqsonce/internal/sqsapi"
)

// Resources are what a Runner created.
type Resources struct {
	QueueURL   string
	QueueARN   string
	DLQURL     string
	DedupTable string
	DataTable  string
}

var notInName = regexp.MustCompile(`[^\w-]`)

// provision gives every run fresh names: it can then neither see the
// records of an earlier run on the same endpoint, nor delete anything of the user's.
func (r *Runner) provision(ctx context.Context) (err error) {
	stem := fmt.Sprintf("%.40s-%s", notInName.ReplaceAllString(r.cfg.Name, "-"), strings.ToLower(rand.Text()[:8]))

	r.DLQURL, err = r.createQueue(ctx, stem+"-dlq", map[string]string{})
	if err != nil {
		return err
	}
	dlqARN, err := r.queueARN(ctx, r.DLQURL)
	if err != nil {
		return err
	}
	r.QueueURL, err = r.createQueue(ctx, stem, map[string]string{
		"VisibilityTimeout": strconv.Itoa(int(r.cfg.Visibility.Seconds())),
		"RedrivePolicy":     fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, dlqARN, r.cfg.MaxReceives),
	})
	if err != nil {
		return err
	}
	r.QueueARN, err = r.queueARN(ctx, r.QueueURL)
	if err != nil {
		return err
	}
	r.DedupTable, err = r.createTable(ctx, stem+"-dedup", r.cfg.recordKeys())
	if err != nil {
		return err
	}
	if r.cfg.OneTable {
		r.DataTable = r.DedupTable
		return r.seed(ctx)
	}
	r.DataTable, err = r.createTable(ctx, stem+"-data", r.cfg.dataKeys())
	if err != nil {
		return err
	}
	return r.seed(ctx)
}

func (r *Runner) createQueue(ctx context.Context, name string, attributes map[string]string) (url string, err error) {
	if r.cfg.FIFO {
		name += ".fifo"
		attributes["FifoQueue"] = "true"
	}
	out, err := r.sqs.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	if err != nil {
		return "", err
	}
	if out.QueueUrl == nil {
		return "", errors.New("CreateQueue returned no URL; is this an SQS emulator?")
	}
	return emulator.QueueURL(r.cfg.Endpoint, *out.QueueUrl), nil
}

func (r *Runner) queueARN(ctx context.Context, url string) (string, error) {
	attributes, err := sqsapi.QueueAttributes(ctx, r.sqs, url)
	return attributes["QueueArn"], err
}

// depth counts a queue's messages, whether visible, in flight or delayed.
func (r *Runner) depth(ctx context.Context, url string) (int, error) {
	attributes, err := sqsapi.QueueAttributes(ctx, r.sqs, url)
	depth, _ := sqsapi.ParseDepth(attributes) // an unreadable count is taken as zero
	return depth.Total(), err
}

// createTable returns the table's name if the table now exists, even with an error, so that it gets deleted.
func (r *Runner) createTable(ctx context.Context, name string, keys tables.Keys) (string, error) {
	created, err := tables.Create(ctx, r.dynamo, name, keys)
	if !created {
		return "", err
	}
	return name, err
}

func (r *Runner) deprovision(ctx context.Context) error {
	var errs []error
	for _, url := range []string{r.QueueURL, r.DLQURL} {
		if url != "" {
			if _, err := r.sqs.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &url}); err != nil {
				errs = append(errs, fmt.Errorf("delete queue %s: %w", url, err))
			}
		}
	}
	for _, name := range slices.Compact([]string{r.DedupTable, r.DataTable}) {
		if name != "" {
			if _, err := r.dynamo.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &name}); err != nil {
				errs = append(errs, fmt.Errorf("delete table %s: %w", name, err))
			}
		}
	}
	return errors.Join(errs...)
}
