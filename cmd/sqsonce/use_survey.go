package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"

	"github.com/sqsonce/sqsonce/cmd/sqsonce/internal/records"
)

// A survey is what use found for one consumer.
type survey struct {
	Name            string   `json:"name,omitempty"`
	Function        string   `json:"function,omitempty"`
	Queue           string   `json:"queue,omitempty"`
	DeadLetterQueue string   `json:"dead_letter_queue,omitempty"`
	Table           string   `json:"table,omitempty"`
	Layout          string   `json:"layout,omitempty"`
	Missing         []gap    `json:"missing"`
	Notes           []string `json:"notes"`
}

// A gap is something that was not found, with the flag that supplies it.
type gap struct {
	Flag string `json:"flag"`
	Why  string `json:"why"`
}

func (s *survey) checkQueues(ctx context.Context, cfg aws.Config, c consumer) error {
	s.Queue = c.QueueURL
	s.DeadLetterQueue = c.DLQURL
	if c.QueueURL == "" {
		s.Notes = append(s.Notes, "No queue was found. A stream's consumer has none; for any other, give --queue.")
	}
	if c.DLQURL == "" {
		s.Missing = append(s.Missing, gap{"--dlq QUEUE", "no dead-letter queue was found"})
	}
	for _, url := range []string{c.QueueURL, c.DLQURL} {
		if _, err := readQueueDepth(ctx, sqs.NewFromConfig(cfg), url); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) checkTable(ctx context.Context, cfg aws.Config, c consumer) error {
	s.Table = c.Table
	var names []string
	var err error
	if c.Table == "" {
		s.Missing = append(s.Missing, gap{"--table NAME", "no table of records was found"})
	} else {
		names, err = s.readTable(ctx, cfg, c.place)
	}
	if unknown, ok := errors.AsType[*records.UnknownLayoutError](err); ok {
		s.Missing = append(s.Missing, gap{unknown.Flag, unknown.Error()})
	} else if api, refused := errors.AsType[smithy.APIError](err); refused {
		s.Notes = append(s.Notes, "The table could not be scanned ("+api.ErrorCode()+"), so it was not checked.")
	} else if err != nil {
		return err
	}
	if c.Name == "" {
		s.Missing = append(s.Missing, gap{"--consumer NAME", "dedup.Config.Name is only in the consumer's code"})
	}
	if len(names) > 0 && !slices.Contains(names, c.Name) {
		s.Notes = append(s.Notes, "The records that were read are those of "+strings.Join(names, ", ")+".")
	}
	return nil
}

// readTable fills in the layout, and returns the names of some consumers that have records.
func (s *survey) readTable(ctx context.Context, cfg aws.Config, p place) ([]string, error) {
	layout, err := p.layout(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s.Layout = layout.String()
	if s.Layout != "" && p.Layout == "" {
		s.Notes = append(s.Notes, "The layout was worked out from the table. If the records' keys have a prefix, give --layout.")
	}
	table, err := records.Open(ctx, cfg, p.Table, layout)
	if err != nil {
		return nil, err
	}
	if misgiving := table.Misgiving(ctx); misgiving != "" {
		s.Notes = append(s.Notes, misgiving)
	}
	names, _, err := table.Consumers(ctx)
	return names, err
}

func (s survey) print(w io.Writer) {
	rows := [][]string{
		{"consumer", s.Name}, {"function", s.Function}, {"queue", s.Queue},
		{"dead-letter queue", s.DeadLetterQueue}, {"table", s.Table}, {"layout", s.Layout},
	}
	for _, g := range s.Missing {
		rows = append(rows, []string{"missing", g.Why + "; run: sqsonce use " + g.Flag})
	}
	for _, note := range s.Notes {
		rows = append(rows, []string{"note", note})
	}
	printTable(w, nil, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	fmt.Fprintln(w)
}
