// Prints Avro as JSON with the libraries that Benthos's registry processors call: goavro for Bento, and twmb/avro for Redpanda
// Connect. Each line of its input is a request, and each line of its output the list of results.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/avro"
)

type request struct {
	// Either "goavro" or "twmb".
	Library  string
	Schema   string
	Raw      bool
	Messages [][]byte
}

type conversion func(message []byte) ([]byte, error)

func main() {
	for requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); requests.More(); {
		var r request
		must(0, requests.Decode(&r))
		convert := map[string]func(request) conversion{"goavro": withGoavro, "twmb": withTwmb}[r.Library](r)
		var results [][]byte
		for _, message := range r.Messages {
			results = append(results, must(convert(message)))
		}
		must(0, replies.Encode(results))
	}
}

func codec(r request) *goavro.Codec {
	if r.Raw {
		return must(goavro.NewCodecForStandardJSONFull(r.Schema))
	}
	return must(goavro.NewCodec(r.Schema))
}

func withGoavro(r request) conversion {
	c := codec(r)
	return func(message []byte) ([]byte, error) {
		value, _, err := c.NativeFromBinary(message)
		return c.TextualFromNative(nil, must(value, err))
	}
}

func withTwmb(r request) conversion {
	schema := must(avro.Parse(r.Schema))
	var options []avro.Opt
	if !r.Raw {
		options = append(options, avro.TaggedUnions(), avro.TagLogicalTypes())
	}
	return func(message []byte) ([]byte, error) {
		var value any
		must(schema.Decode(message, &value))
		return schema.EncodeJSON(value, options...)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
