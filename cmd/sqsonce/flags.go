package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/sqsonce/sqsonce/internal/awsclient"
)

// awsFlags are the flags of every command that talks to AWS.
type awsFlags struct {
	profile, region, endpoint string
	stack                     string
	json                      bool
}

func (f *awsFlags) register(cmd *cobra.Command) {
	p := cmd.PersistentFlags()
	p.StringVar(&f.stack, "stack", "", "find resources in the CloudFormation stack `NAME`")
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

// printJSON writes a value as JSON. It escapes DEL and the C1 control characters,
// which JSON allows but terminals act on.
func printJSON(w io.Writer, v any) error {
	var plain, safe strings.Builder
	enc := json.NewEncoder(&plain)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r != '\n' && unicode.IsControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}
