package lambdastream

import (
	"bytes"
	"crypto/md5" //nolint:gosec // the format's checksum

	"google.golang.org/protobuf/encoding/protowire"
)

// The Kinesis Producer Library packs several records into one: a prefix, a protobuf
// message, and the message's MD5.
const aggregatePrefix = "\xF3\x89\x9A\xC2"

// The fields of that message, and of each record in it.
const (
	fieldKeyTable = 1
	fieldRecord   = 3

	fieldKeyIndex = 1
	fieldData     = 3
)

// A part is one of the records in an aggregate.
type part struct{ key, data []byte }

// deaggregate unpacks an aggregated record. It reports false for anything else, even a
// damaged aggregate, which is then rejected whole if the handler cannot read it.
func deaggregate(data []byte) (parts []part, ok bool) {
	rest, hasPrefix := bytes.CutPrefix(data, []byte(aggregatePrefix))
	if !hasPrefix || len(rest) <= md5.Size {
		return nil, false
	}
	message := rest[:len(rest)-md5.Size]
	if sum := md5.Sum(message); !bytes.HasSuffix(rest, sum[:]) { //nolint:gosec // as above
		return nil, false
	}
	var keys, records [][]byte
	wellFormed := eachField(message, func(number protowire.Number, value []byte, _ uint64) {
		switch number {
		case fieldKeyTable:
			keys = append(keys, value)
		case fieldRecord:
			records = append(records, value)
		}
	})
	for _, record := range records {
		p, valid := readPart(record, keys)
		if !valid {
			return nil, false
		}
		parts = append(parts, p)
	}
	return parts, wellFormed && len(parts) > 0
}

func readPart(record []byte, keys [][]byte) (p part, ok bool) {
	var keyIndex uint64
	wellFormed := eachField(record, func(number protowire.Number, value []byte, n uint64) {
		switch number {
		case fieldKeyIndex:
			keyIndex = n
		case fieldData:
			p.data = value
		}
	})
	if !wellFormed || keyIndex >= uint64(len(keys)) {
		return part{}, false
	}
	p.key = keys[keyIndex]
	return p, true
}

// eachField calls visit with each field's bytes or its integer, and reports whether the message is well formed.
func eachField(message []byte, visit func(number protowire.Number, value []byte, n uint64)) bool {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return false
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		switch wireType {
		case protowire.BytesType:
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			visit(number, value, 0)
		case protowire.VarintType:
			n, _ := protowire.ConsumeVarint(message[tagSize:])
			visit(number, nil, n)
		}
		message = message[size:]
	}
	return true
}
