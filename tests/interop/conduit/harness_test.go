// Package conduit tests the modules in dist/conduit.
package conduit

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/conduitio/conduit-commons/opencdc"

	"schemaduct/interop/conduit/host"
)

type (
	settings = map[string]string
	object   = map[string]any
	raw      = opencdc.RawData
	tree     = opencdc.StructuredData
)

var names = []string{"avro.decode", "avro.encode", "jsonschema.decode", "jsonschema.encode", "protobuf.decode", "protobuf.encode"}

// The message {"id": 1, "name": "a"} in each format, and as a bare row of Conduit's own.
var (
	users = host.Registry{
		{ID: 1, Subject: "avro", Version: 1, Schema: record(`"long"`)},
		{ID: 2, Subject: "protobuf", Version: 1, Type: "PROTOBUF", Schema: `syntax = "proto3"; message User { int64 id = 1; string name = 2; }`},
		{ID: 3, Subject: "jsonschema", Version: 1, Type: "JSON", Schema: `{"properties":{"id":{"type":"integer"},"name":{"pattern":"^\\w"}}}`},
	}
	frames = map[string]raw{"avro": raw("\x00\x00\x00\x00\x01\x02\x02a"), "protobuf": raw("\x00\x00\x00\x00\x02\x00\x08\x01\x12\x01a"), "jsonschema": raw("\x00\x00\x00\x00\x03" + userJSON)}
	row    = raw("\x02\x02a")
)

const userJSON = `{"id":1,"name":"a"}`

func record(id string) string {
	return `{"type":"record","name":"User","fields":[{"name":"id","type":` + id + `},{"name":"name","type":"string"}]}`
}

var modules = map[string]*host.Module{}

func path(name string) string { return "../../../dist/conduit/" + name + ".wasm" }

// start gives an instance that must not have trapped by the end of the test.
func start(t *testing.T, name string, services host.Services) *host.Processor {
	if modules[name] == nil {
		modules[name] = must(host.Load(path(name)))
	}
	p := must(modules[name].Start(services))
	t.Cleanup(func() { equal(t, p.Stop(), nil) })
	return p
}

func serve(t *testing.T, registry http.Handler) string {
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	return server.URL
}

// open gives an open processor. Conduit's own schema service has the schemas of users.
func open(t *testing.T, name string, registry http.Handler, given ...settings) *host.Processor {
	url := serve(t, registry)
	return openWith(t, name, host.Services{HTTP: host.Egress{Allow: []string{url}}.Do, Schema: users.GetSchema}, append(given, settings{"url": url})...)
}

func openWith(t *testing.T, name string, services host.Services, given ...settings) *host.Processor {
	t.Helper()
	p, all := start(t, name, services), settings{}
	for _, some := range given {
		maps.Copy(all, some)
	}
	equal(t, p.Configure(all), nil)
	equal(t, p.Open(), nil)
	return p
}

func subject(name string) settings {
	return settings{"schema.strategy": "preRegistered", "schema.preRegistered.subject": name}
}

// inBothVersions runs a test for opencdc.v1 and for v2.
func inBothVersions(t *testing.T, test func(t *testing.T, v2 bool)) {
	t.Run("v1", func(t *testing.T) { test(t, false) })
	t.Run("v2", func(t *testing.T) { test(t, true) })
}

func after(data opencdc.Data) opencdc.Record {
	return opencdc.Record{Position: []byte("p"), Operation: opencdc.OperationCreate, Payload: opencdc.Change{After: data}}
}

func one(p *host.Processor, record opencdc.Record) host.Result {
	return must(p.Process(record))[0]
}

// converts checks what becomes of .Payload.After.
func converts(t *testing.T, p *host.Processor, from, to opencdc.Data) {
	t.Helper()
	equal(t, one(p, after(from)), host.Result{Record: after(to)})
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(part)) {
			t.Fatalf("wanted an error with %q, got %v", part, err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
