package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/internal/awsclient"
)

// awsFlags are the flags of every command that talks to AWS.
type awsFlags struct {
	profile, region, endpoint string
	stack, function           string
	json                      bool
}

func (f *awsFlags) register(cmd *cobra.Command) {
	p := cmd.PersistentFlags()
	p.StringVar(&f.stack, "stack", "", "find resources in the CloudFormation stack `NAME`")
	p.StringVar(&f.function, "function", "", "find resources from the Lambda function `NAME`, NAME:ALIAS or ARN; see sqsonce use --help")
	p.StringVar(&f.profile, "profile", "", "use this AWS profile (default: AWS_PROFILE)")
	p.StringVar(&f.region, "region", "", "use this AWS region (default: AWS_REGION, or the profile's)")
	p.StringVar(&f.endpoint, "endpoint", "", "send AWS calls to `URL`, such as an emulator (default: AWS_ENDPOINT_URL)")
	p.BoolVar(&f.json, "json", false, "print JSON")
}

func (f *awsFlags) config(ctx context.Context) (aws.Config, error) {
	if f.endpoint != "" && !strings.HasPrefix(f.endpoint, "http://") && !strings.HasPrefix(f.endpoint, "https://") {
		return aws.Config{}, fmt.Errorf("--endpoint is %q; it must start with http:// or https://", f.endpoint)
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(f.profile), config.WithRegion(f.region), config.WithBaseEndpoint(f.endpoint))
	if err == nil && cfg.Region == "" {
		err = errors.New("no AWS region is set; give --region or set AWS_REGION")
	}
	return awsclient.Whole(cfg), err
}
