//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sqsonce/sqsonce/internal/awsclient"
)

// An account is one that the user has named, and that the credentials belong to.
type account struct {
	id     string
	cfg    aws.Config
	stacks *cloudformation.Client
}

var twelveDigits = regexp.MustCompile(`^[0-9]{12}$`)

func signIn(ctx context.Context, typed string) (account, error) {
	id := strings.ReplaceAll(strings.TrimSpace(typed), "-", "") // the console shows 1234-5678-9012
	if !twelveDigits.MatchString(id) {
		return account{}, fmt.Errorf("ACCOUNT is %q; give the 12 digits of an AWS account's id on make's command line, as in ACCOUNT=123456789012", typed)
	}
	// CloudFormation throttles early, and several stacks are polled at once.
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRetryMaxAttempts(10))
	if err != nil {
		return account{}, err
	}
	if cfg.Region == "" {
		return account{}, errors.New("no Region is set; set AWS_REGION")
	}
	cfg = awsclient.Whole(cfg)
	caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return account{}, fmt.Errorf("asking whose the credentials are: %w", err)
	}
	if actual := aws.ToString(caller.Account); actual != id {
		return account{}, fmt.Errorf("ACCOUNT is %s, but the credentials belong to account %s", id, actual)
	}
	return account{id, cfg, cloudformation.NewFromConfig(cfg)}, nil
}

// environment gives SAM the Region and profile that were checked. Its SDK and Go's
// prefer different variables for each.
func (a account) environment() []string {
	env := append(os.Environ(), "AWS_REGION="+a.cfg.Region, "AWS_DEFAULT_REGION="+a.cfg.Region, "SAM_CLI_TELEMETRY=0")
	if profile := os.Getenv("AWS_PROFILE"); profile != "" {
		env = append(env, "AWS_DEFAULT_PROFILE="+profile)
	}
	return env
}
