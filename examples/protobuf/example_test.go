package protobuf_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/typepb"

	"github.com/sqsonce/sqsonce/dedup"
	"github.com/sqsonce/sqsonce/dedup/deduptest"
)

// Seat stands for a type of your own that protoc generated. It has a Name and a Number.
type Seat = typepb.EnumValue

func Example() {
	consumer, err := dedup.New(dedup.Config{
		Name:   "seating",
		Unwrap: []dedup.Unwrapper{dedup.Base64()},
		Decode: func(payload []byte, v any) error {
			seat := new(Seat)
			*v.(**Seat) = seat
			return proto.Unmarshal(payload, seat)
		},
		Key: dedup.KeyFunc(func(m dedup.Message[*Seat]) ([]string, error) {
			return []string{m.Body.GetName()}, nil
		}),
	}, dedup.Leased(new(deduptest.Store), func(_ context.Context, m dedup.Message[*Seat]) error {
		fmt.Println(m.Body.GetName(), "sits in", m.Body.GetNumber())
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}

	first := encode(&Seat{Name: "Ada", Number: 12})
	changed := encode(&Seat{Name: "Ada", Number: 13})
	results := consumer.Process(context.Background(), deduptest.Batch(first, first, changed))
	fmt.Println(results[0].Outcome, results[1].Outcome, results[2].Reason)
	// Output:
	// Ada sits in 12
	// processed duplicate conflict
}

// encode is what the producer does, as SQS carries only text.
func encode(m proto.Message) string {
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		log.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(wire)
}
