package host

// opencdc.v2, which is newer than the SDK that this package uses. A decimal is a json.Number, as in Conduit.

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"

	"github.com/conduitio/conduit-commons/opencdc"
	wire "google.golang.org/protobuf/encoding/protowire"
)

type field struct {
	bits    uint64
	content []byte
}

func batchV2(records []opencdc.Record) (batch []byte) {
	for _, record := range records {
		out := integer(nest(nil, 1, record.Position), 2, uint64(record.Operation))
		for name, value := range record.Metadata {
			out = nest(out, 3, nest(nest(nil, 1, []byte(name)), 2, []byte(value)))
		}
		payload := data(data(nil, 1, record.Payload.Before), 2, record.Payload.After)
		batch = nest(batch, 2, nest(data(out, 4, record.Key), 5, payload))
	}
	return batch
}

func data(out []byte, number wire.Number, held opencdc.Data) []byte {
	switch held := held.(type) {
	case opencdc.RawData:
		return nest(out, number, nest(nil, 1, held))
	case opencdc.StructuredData:
		return nest(out, number, nest(nil, 2, object(held)))
	}
	return out
}

func object(members map[string]any) (out []byte) {
	for key, member := range members {
		out = nest(out, 1, nest(nest(nil, 1, []byte(key)), 2, value(member)))
	}
	return out
}

func value(held any) []byte {
	switch held := held.(type) {
	case nil:
		return integer(nil, 1, 0)
	case bool:
		return integer(nil, 2, wire.EncodeBool(held))
	case float64:
		return wire.AppendFixed64(wire.AppendTag(nil, 3, wire.Fixed64Type), math.Float64bits(held))
	case string:
		return nest(nil, 4, []byte(held))
	case int64:
		return integer(nil, 5, uint64(held))
	case uint64:
		return integer(nil, 6, held)
	case []byte:
		return nest(nil, 7, held)
	case []any:
		var items []byte
		for _, item := range held {
			items = nest(items, 1, value(item))
		}
		return nest(nil, 8, items)
	case map[string]any:
		return nest(nil, 9, object(held))
	case json.Number:
		return nest(nil, 10, []byte(held))
	}
	panic(fmt.Sprintf("opencdc.v2 has no %T", held))
}

func resultV2(result []byte) (record opencdc.Record) {
	kind, single := only(result)
	if kind != 5 {
		panic(fmt.Sprintf("the result has the field %d, not single_record_v2", kind))
	}
	for number, field := range fields(single.content) {
		switch number {
		case 1:
			record.Position = field.content
		case 2:
			record.Operation = opencdc.Operation(field.bits)
		case 3:
			if record.Metadata == nil {
				record.Metadata = opencdc.Metadata{}
			}
			name, text := entry(field.content)
			record.Metadata[name] = string(text)
		case 4:
			record.Key = readData(field.content)
		case 5:
			for side, field := range fields(field.content) {
				if side == 1 {
					record.Payload.Before = readData(field.content)
				} else {
					record.Payload.After = readData(field.content)
				}
			}
		}
	}
	return record
}

func readData(message []byte) opencdc.Data {
	switch number, field := only(message); number {
	case 1:
		return opencdc.RawData(field.content)
	case 2:
		return opencdc.StructuredData(readObject(field.content))
	}
	return nil
}

func readObject(message []byte) map[string]any {
	members := map[string]any{}
	for _, field := range fields(message) {
		key, member := entry(field.content)
		members[key] = readValue(member)
	}
	return members
}

func readValue(message []byte) any {
	switch number, field := only(message); number {
	case 1:
		return nil
	case 2:
		return field.bits != 0
	case 3:
		return math.Float64frombits(field.bits)
	case 4:
		return string(field.content)
	case 5:
		return int64(field.bits)
	case 6:
		return field.bits
	case 7:
		return field.content
	case 8:
		items := []any{}
		for _, item := range fields(field.content) {
			items = append(items, readValue(item.content))
		}
		return items
	case 9:
		return readObject(field.content)
	case 10:
		return json.Number(field.content)
	default:
		panic(fmt.Sprintf("a value has the field %d", number))
	}
}

func nest(out []byte, number wire.Number, content []byte) []byte {
	return wire.AppendBytes(wire.AppendTag(out, number, wire.BytesType), content)
}

func integer(out []byte, number wire.Number, bits uint64) []byte {
	return wire.AppendVarint(wire.AppendTag(out, number, wire.VarintType), bits)
}

func entry(message []byte) (key string, content []byte) {
	for number, field := range fields(message) {
		if number == 1 {
			key = string(field.content)
		} else {
			content = field.content
		}
	}
	return key, content
}

// only gives the member of a oneof.
func only(message []byte) (wire.Number, field) {
	for number, field := range fields(message) {
		return number, field
	}
	return 0, field{}
}

// fields panics on a malformed message, since protowire then gives a negative length.
func fields(message []byte) iter.Seq2[wire.Number, field] {
	return func(yield func(wire.Number, field) bool) {
		for len(message) > 0 {
			number, kind, size := wire.ConsumeTag(message)
			message = message[size:]
			var next field
			switch kind {
			case wire.VarintType:
				next.bits, size = wire.ConsumeVarint(message)
			case wire.Fixed64Type:
				next.bits, size = wire.ConsumeFixed64(message)
			default:
				next.content, size = wire.ConsumeBytes(message)
			}
			if message = message[size:]; !yield(number, next) {
				return
			}
		}
	}
}
