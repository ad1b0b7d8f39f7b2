// Command bench times the modules for bench/run, beside the work of Conduit's built-in Avro processors.
//
// Usage: bench MODULES STEM... For each workload's STEM, it prints a JSON object for each row.
package main

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/conduitio/conduit-commons/opencdc"
	"github.com/conduitio/conduit-commons/schema"

	"schemaduct/interop/conduit/host"
)

const batchSize, roundTime = 1000, 20 * time.Millisecond

var (
	rounds  = flag.Int("rounds", 7, "how often each side is timed")
	filters []*regexp.Regexp
	modules = map[string]*host.Module{}
)

// row has the nanoseconds a record of each round.
type row struct {
	Module, Data, Workload         string
	Single, Batch, Inside, BuiltIn []float64
}

// builtIn is the work of Conduit's own processors on one field.
type builtIn struct {
	input   func() []opencdc.Data
	convert func(opencdc.Data) (opencdc.Data, error)
}

type workload struct {
	name, url string
	services  host.Services
}

func main() {
	flag.Func("filter", "a regular expression that a row must match", func(text string) error {
		filters = append(filters, regexp.MustCompile(text))
		return nil
	})
	flag.Parse()
	for _, stem := range flag.Args()[1:] {
		run(stem)
	}
}

func run(stem string) {
	avro := schema.Schema{Type: schema.TypeAvro, Bytes: must(os.ReadFile(stem + ".avsc"))}
	registry := host.Registry{
		{ID: 1, Subject: "avro", Version: 1, Schema: string(avro.Bytes)},
		{ID: 2, Subject: "protobuf", Version: 1, Type: "PROTOBUF", Schema: string(must(os.ReadFile(stem + ".proto")))},
	}
	server := httptest.NewServer(registry)
	defer server.Close()
	w := workload{filepath.Base(stem), server.URL, host.Services{HTTP: host.Egress{Allow: []string{server.URL}}.Do, Schema: registry.GetSchema}}

	// The built-in processors make these calls, after they have found the field and looked the schema up in a cache.
	decode := func(frame opencdc.Data) (opencdc.Data, error) {
		var value opencdc.StructuredData
		err := avro.Unmarshal(frame.Bytes()[5:], &value)
		return value, err
	}
	encode := func(value opencdc.Data) (opencdc.Data, error) {
		body, err := avro.Marshal(value)
		return append(opencdc.RawData{0, 0, 0, 0, 1}, body...), err
	}
	avroFrames := messages(stem+".avro", "\x00\x00\x00\x00\x01")
	framed := func() []opencdc.Data { return avroFrames }
	// Encoding changes its input.
	decoded := func() (values []opencdc.Data) {
		for _, frame := range avroFrames {
			values = append(values, must(decode(frame)))
		}
		return values
	}
	peers := map[string]*builtIn{
		"avro.decode to structured": {framed, decode},
		"avro.decode to JSON text": {framed, func(frame opencdc.Data) (opencdc.Data, error) {
			return opencdc.RawData(must(decode(frame)).Bytes()), nil
		}},
		"avro.encode from structured": {decoded, encode},
		"avro.encode from a source's row": {framed, func(frame opencdc.Data) (opencdc.Data, error) {
			return encode(must(decode(frame)))
		}},
	}

	for _, format := range []string{"avro", "protobuf"} {
		frames := avroFrames
		if format == "protobuf" {
			frames = messages(stem+".protobuf", "\x00\x00\x00\x00\x02\x00")
		}
		decoder, encoder := format+".decode", format+".encode"
		measure := func(module, data, output string, records []opencdc.Record) []opencdc.Record {
			return w.measure(module, data, output, records, peers[module+" "+data])
		}
		values := measure(decoder, "to structured", "structured", records(frames, nil))
		texts := measure(decoder, "to JSON text", "json", records(frames, nil))
		measure(encoder, "from structured", "", values)
		measure(encoder, "from JSON text", "", texts)
		if format == "avro" {
			attached := opencdc.Metadata{"opencdc.payload.schema.subject": "avro", "opencdc.payload.schema.version": "1"}
			measure(encoder, "from a source's row", "", records(messages(stem+".avro", ""), attached))
		}
	}
}

// measure prints a row, unless it is filtered out, and returns the results.
func (w workload) measure(module, data, output string, input []opencdc.Record, peer *builtIn) (results []opencdc.Record) {
	if modules[module] == nil {
		modules[module] = must(host.Load(filepath.Join(flag.Arg(0), module+".wasm")))
	}
	p, settings := must(modules[module].Start(w.services)), map[string]string{"url": w.url, "output": output}
	defer func() { must(0, p.Stop()) }()
	if format, isEncoder := strings.CutSuffix(module, ".encode"); isEncoder {
		settings["schema.strategy"], settings["schema.preRegistered.subject"] = "preRegistered", format
	}
	if module == "protobuf.encode" {
		settings["message"] = "bench." + strings.ToUpper(w.name[:1]) + w.name[1:]
	}
	must(0, p.Configure(settings))
	must(0, p.Open())
	for _, result := range must(p.Process(input...)) {
		results = append(results, must(result.Record, result.Err))
	}
	words := fmt.Sprint(module, " ", data, " ", w.name)
	if slices.ContainsFunc(filters, func(filter *regexp.Regexp) bool { return !filter.MatchString(words) }) {
		return results
	}

	out := row{Module: module, Data: data, Workload: w.name}
	for range *rounds {
		p.Timed = false
		out.Single = append(out.Single, round(func() time.Duration {
			began := time.Now()
			for i := range input {
				must(p.Process(input[i : i+1]...))
			}
			return time.Since(began)
		}))
		p.Timed, p.Busy = true, 0
		batches := 0
		out.Batch = append(out.Batch, round(func() time.Duration {
			began := time.Now()
			must(p.Process(input...))
			batches++
			return time.Since(began)
		}))
		out.Inside = append(out.Inside, float64(p.Busy)/float64(batches*batchSize))
		if peer != nil {
			out.BuiltIn = append(out.BuiltIn, round(peer.pass))
		}
	}
	must(0, json.NewEncoder(os.Stdout).Encode(out))
	return results
}

func (b *builtIn) pass() time.Duration {
	input, output := b.input(), make([]opencdc.Data, batchSize)
	began := time.Now()
	for i, data := range input {
		output[i] = must(b.convert(data))
	}
	return time.Since(began)
}

// round repeats a pass over all records, and gives the nanoseconds a record.
func round(pass func() time.Duration) float64 {
	total, passes := time.Duration(0), 0
	for ; total < roundTime; passes++ {
		total += pass()
	}
	return float64(total) / float64(passes*batchSize)
}

// messages reads one batch from a file of length-prefixed messages, from its start again if it is short.
func messages(path, header string) (batch []opencdc.Data) {
	file := must(os.ReadFile(path))
	for at := 0; len(batch) < batchSize; {
		end := at + 4 + int(binary.BigEndian.Uint32(file[at:]))
		batch = append(batch, append(opencdc.RawData(header), file[at+4:end]...))
		at = end % len(file)
	}
	return batch
}

// records gives each payload the metadata that Conduit adds to every record.
func records(payloads []opencdc.Data, more opencdc.Metadata) (batch []opencdc.Record) {
	for i, payload := range payloads {
		metadata := opencdc.Metadata{"opencdc.readAt": "1720000000000000000", "conduit.source.connector.id": "bench:in"}
		for name, value := range more {
			metadata[name] = value
		}
		batch = append(batch, opencdc.Record{
			Position: fmt.Append(nil, i), Operation: opencdc.OperationCreate, Metadata: metadata, Payload: opencdc.Change{After: payload},
		})
	}
	return batch
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
