package main

import (
	"fmt"
	"math/big"
	"reflect"

	"github.com/bytedance/sonic/decoder"
	"github.com/bytedance/sonic/encoder"
	"github.com/iskorotkov/avro/v2"
)

// openHamba builds a struct type from the schema at run time for the JSON paths, since hamba and sonic both compile a
// codec for a struct. The dynamic value is hamba's own, of maps and slices.
func openHamba(stem string, _ [][]byte) (codec, error) {
	schema, err := avro.ParseFiles(stem + ".avsc")
	if err != nil {
		return codec{}, err
	}
	api := avro.Config{DisableBlockSizeHeader: true, BlockLength: 1 << 20}.Freeze()
	reader, writer := avro.NewReader(nil, 0, avro.WithReaderConfig(api)), avro.NewWriter(nil, 1<<16, avro.WithWriterConfig(api))
	read := func(message []byte, into any) error {
		reader.Error = nil
		reader.Reset(message).ReadVal(schema, into)
		return reader.Error
	}
	write := func(value any) ([]byte, error) {
		writer.Reset(nil)
		writer.WriteVal(schema, value)
		return writer.Buffer(), writer.Error
	}
	toValue := func(message []byte) (value any, err error) {
		err = read(message, &value)
		return value, err
	}

	// The struct is cleared for each message, or its maps would keep the last one's keys.
	pointer := reflect.New(goType(schema))
	record, fields := pointer.Interface(), pointer.Elem()
	var json []byte
	parser := decoder.NewDecoder("")
	parser.UseInt64()
	return codec{
		toJSON: func(message []byte) ([]byte, error) {
			fields.SetZero()
			if err := read(message, record); err != nil {
				return nil, err
			}
			json = json[:0]
			err := encoder.EncodeInto(&json, record, encoder.NoNullSliceOrMap)
			return json, err
		},
		fromJSON: func(text []byte) ([]byte, error) {
			fields.SetZero()
			parser.Reset(string(text))
			if err := parser.Decode(record); err != nil {
				return nil, err
			}
			return write(record)
		},
		toValue:   toValue,
		keptValue: toValue,
		fromValue: write,
	}, nil
}

func goType(schema avro.Schema) reflect.Type {
	switch s := schema.(type) {
	case *avro.RecordSchema:
		var fields []reflect.StructField
		for i, field := range s.Fields() {
			tag := fmt.Sprintf("avro:%[1]q json:%[1]q", field.Name())
			fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: goType(field.Type()), Tag: reflect.StructTag(tag)})
		}
		return reflect.StructOf(fields)
	case *avro.RefSchema:
		// Recursion passes through a union of many branches, which is not followed.
		return goType(s.Schema())
	case *avro.ArraySchema:
		return reflect.SliceOf(goType(s.Items()))
	case *avro.MapSchema:
		return reflect.MapOf(reflect.TypeFor[string](), goType(s.Values()))
	case *avro.UnionSchema:
		if !s.Nullable() {
			return reflect.TypeFor[any]()
		}
		_, branch := s.Indices()
		return reflect.PointerTo(goType(s.Types()[branch]))
	}
	return scalars[schema.Type()]
}

var scalars = map[avro.Type]reflect.Type{
	avro.Boolean: reflect.TypeFor[bool](),
	avro.Int:     reflect.TypeFor[int32](),
	avro.Long:    reflect.TypeFor[int64](),
	avro.Float:   reflect.TypeFor[float32](),
	avro.Double:  reflect.TypeFor[float64](),
	avro.String:  reflect.TypeFor[string](),
	avro.Enum:    reflect.TypeFor[string](),
	// The workloads' only Avro bytes are decimals.
	avro.Bytes: reflect.TypeFor[*big.Rat](),
}
