package conduit

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/conduitio/conduit-commons/config"
	"github.com/conduitio/conduit-commons/opencdc"

	"schemaduct/interop/conduit/host"
)

func TestSpecify(t *testing.T) {
	for _, name := range names {
		spec := must(start(t, name, host.Services{}).Specify())
		equal(t, spec.Name, name)
		equal(t, strings.HasPrefix(spec.Version, "v"), true)
		// The two fields that this SDK lacks: stateless, and structured_values_v2.
		later := map[bool]string{true: "\x40\x01", false: "\x38\x01\x40\x01"}[name == "avro.encode"]
		equal(t, string(spec.ProtoReflect().GetUnknown()), later)

		parameters := config.Parameters{}
		equal(t, parameters.FromProto(spec.Parameters), nil)
		equal(t, parameters["field"].Default, ".Payload.After")
		equal(t, parameters["url"].Validations, []config.Validation{config.ValidationRequired{}})
		equal(t, parameters["output"].Validations, []config.Validation{config.ValidationInclusion{List: []string{"structured", "json"}}})
		for key, parameter := range parameters {
			if parameter.Type == config.ParameterTypeFile || parameter.Description == "" {
				t.Errorf("%s offers %s as %+v", name, key, parameter)
			}
		}

		for _, function := range modules[name].ImportedFunctions() {
			from, _, _ := function.Import()
			equal(t, from, "conduit")
		}
		size := must(os.Stat(path(name))).Size()
		t.Logf("%s has %d bytes", name, size)
		equal(t, size < 4<<20, true)
	}
}

func TestCommandsOutOfOrder(t *testing.T) {
	p := start(t, "avro.decode", host.Services{})
	mentions(t, p.Open(), "not been configured")
	_, err := p.Process(after(nil))
	mentions(t, err, "not open")
}

func TestARecordThatConduitCannotSend(t *testing.T) {
	input := after(frames["avro"])
	input.Metadata = opencdc.Metadata{"kafka.header.trace": "\xff"}
	p := must(must(host.Load(path("avro.decode"))).Start(host.Services{}))
	_, err := p.Process(input)
	mentions(t, err, "UTF-8", "field.exclude")
	mentions(t, p.Stop(), "has stopped")
}

func TestRefusedSettings(t *testing.T) {
	p := start(t, "avro.encode", host.Services{})
	for _, refused := range [][3]string{
		{"url", "", "is required"},
		{"url", "embedded:registry.db", "cannot read files"},
		{"url", "https://me:hunter2@registry.test", "auth.secretRef"},
		{"url", "registry.test", "http://"},
		{"tls.ca.cert", "ca.pem", "Conduit makes the connection"},
		{"tls.client.key", "key.pem", "client certificate"},
		{"auth.basic.password", "hunter2", "CONDUIT_SECRET_"},
		{"auth.bearer.token", "hunter2", "sdk.egress.secretRefs"},
		{"auth.oauth.clientSecret", "hunter2", "auth.secretRef"},
		{"auth.secretRef", "Bearer hunter2", "CONDUIT_SECRET_"},
		{"schema.strategy", "file", "cannot read files"},
		{"schema.file.path", "user.avsc", "cannot read files"},
		{"schema.preRegistered.subject", "{{ .Key | uuidv4 }}", "uuidv4 not defined"},
		{"registry.timeout", "1m", "no clock"},
		{"registry.requestTimeout", "1m", "sdk.egress.timeout"},
		{"field", ".Metadata.x", "metadata"},
		{"output", "jsno", "did you mean `json`"},
		{"outptu", "json", "did you mean `output`"},
	} {
		given := subject("s")
		maps.Copy(given, settings{"url": "https://registry.test"})
		given[refused[0]] = refused[1]
		err := p.Configure(given)
		mentions(t, err, "`"+refused[0]+"`", refused[2])
		equal(t, strings.Contains(err.Error(), "hunter2"), false)
	}
	mentions(t, p.Configure(settings{"tls.ca.cert": "x", "unions": "no"}), "`url`", "`tls.ca.cert`", "`unions`", "`schema.strategy`")
	decode := start(t, "avro.decode", host.Services{})
	mentions(t, decode.Configure(settings{"url": "https://registry.test", "schema.reader.path": "x"}), "cannot read files")
}

// The example on the reference page of Conduit's avro.decode, with the empty settings that the page lists.
func TestConduitsExample(t *testing.T) {
	schema := `{"type":"record","name":"record","fields":[{"name":"myString","type":"string"},{"name":"myInt","type":"int"}]}`
	p := open(t, "avro.decode", host.Registry{{ID: 1, Subject: "example-decode", Version: 1, Schema: schema}}, settings{
		"field": ".Key", "auth.basic.password": "", "auth.basic.username": "", "tls.ca.cert": "", "tls.client.cert": "", "tls.client.key": "",
	})
	for _, p.V2 = range []bool{false, true} {
		result := one(p, opencdc.Record{
			Position:  []byte("test-position"),
			Operation: opencdc.OperationCreate,
			Metadata:  opencdc.Metadata{"key1": "val1"},
			Key:       raw("\x00\x00\x00\x00\x01\x06bar\x02"),
		})
		equal(t, string(result.Bytes()), `{"position":"dGVzdC1wb3NpdGlvbg==","operation":"create","metadata":{"key1":"val1"},`+
			`"key":{"myInt":1,"myString":"bar"},"payload":{"before":null,"after":null}}`)
	}
}

func TestMemoryStaysFlat(t *testing.T) {
	const batches, size = 1000, 1000
	for _, name := range names {
		format, verb, _ := strings.Cut(name, ".")
		given, good := settings{}, []opencdc.Data{frames[format]}
		if verb == "encode" {
			given, good = subject(format), []opencdc.Data{raw(userJSON), tree{"id": 1.0, "name": strings.Repeat("long ", 20)}}
		}
		p, batch := open(t, name, users, given), make([]opencdc.Record, size)
		var settled uint32
		for n := range batches {
			for i := range batch {
				batch[i] = after(good[i%len(good)])
				batch[i].Position = fmt.Appendf(nil, "%07d", n*size+i)
			}
			batch[0].Payload.After, p.V2 = raw("bad"), n%2 == 1
			results := must(p.Process(batch...))
			equal(t, []bool{results[0].Err != nil, results[size-1].Err != nil}, []bool{true, false})
			if n == 1 {
				settled = p.Memory()
			}
		}
		t.Logf("%s holds %d bytes", name, settled)
		equal(t, p.Memory(), settled)
	}
}
