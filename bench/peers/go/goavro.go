package main

import (
	"os"

	"github.com/linkedin/goavro/v2"
)

func init() {
	libraries["goavro"] = openGoavro
}

// openGoavro makes the two calls that Bento's registry processors make for each message, but reuses their buffers.
func openGoavro(stem string, _ [][]byte) (codec, error) {
	schema, err := os.ReadFile(stem + ".avsc")
	if err != nil {
		return codec{}, err
	}
	avro, err := goavro.NewCodec(string(schema))
	if err != nil {
		return codec{}, err
	}
	var out []byte
	convert := func(read func([]byte) (any, []byte, error), write func([]byte, any) ([]byte, error)) step {
		return func(message []byte) ([]byte, error) {
			value, _, err := read(message)
			if err == nil {
				out, err = write(out[:0], value)
			}
			return out, err
		}
	}
	return codec{
		toJSON:   convert(avro.NativeFromBinary, avro.TextualFromNative),
		fromJSON: convert(avro.NativeFromTextual, avro.BinaryFromNative),
	}, nil
}
