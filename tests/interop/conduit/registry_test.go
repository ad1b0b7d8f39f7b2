package conduit

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/conduitio/conduit-commons/opencdc"
	"github.com/conduitio/conduit-processor-sdk/pprocutils"
	"google.golang.org/protobuf/proto"

	"schemaduct/interop/conduit/host"
)

// changing is a registry that a test can replace, or make answer with other statuses first.
type changing struct {
	host.Registry
	statuses []int
	requests int
}

func (c *changing) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if c.requests++; len(c.statuses) > 0 {
		w.WriteHeader(c.statuses[0])
		c.statuses = c.statuses[1:]
	} else {
		c.Registry.ServeHTTP(w, request)
	}
}

func TestOpenNamesWhatToSet(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			users.ServeHTTP(w, request)
		}
	}))
	allow := []string{url}
	for _, test := range []struct {
		egress       host.Egress
		secret, want string
	}{
		{host.Egress{}, "", "processors.egress.enabled: true"},
		{host.Egress{}, "", "`sdk.egress.allow: " + url + "`"},
		{host.Egress{Allow: []string{"https://other.test"}}, "", "`sdk.egress.allow: " + url + "`"},
		{host.Egress{Allow: allow}, "", "auth.secretRef"},
		{host.Egress{Allow: allow}, "my-sr", "`sdk.egress.secretRefs: my-sr`"},
		{host.Egress{Allow: allow, Secrets: settings{"my-sr": ""}}, "my-sr", "CONDUIT_SECRET_MY_SR"},
		{host.Egress{Allow: allow, Secrets: settings{"my-sr": "right"}}, "my-sr", "`Bearer `"},
		{host.Egress{Allow: allow, Secrets: settings{"my-sr": "Bearer right"}, MaxResponseBytes: 1}, "my-sr", "sdk.egress.maxResponseBytes"},
	} {
		p := start(t, "avro.decode", host.Services{HTTP: test.egress.Do})
		equal(t, p.Configure(settings{"url": url, "auth.secretRef": test.secret}), nil)
		mentions(t, p.Open(), test.want)
	}
	egress := host.Egress{Allow: allow, Secrets: settings{"my-sr": "Bearer right"}}
	p := openWith(t, "avro.decode", host.Services{HTTP: egress.Do}, settings{"url": url, "auth.secretRef": "my-sr"})
	converts(t, p, frames["avro"], tree(user(false)))
}

func TestOnlyAWrongSetupFailsOpen(t *testing.T) {
	registry := &changing{Registry: users, statuses: []int{404, 503, 403}}
	url := serve(t, registry)
	p := start(t, "avro.decode", host.Services{HTTP: host.Egress{Allow: []string{url}}.Do})
	equal(t, p.Configure(settings{"url": url}), nil)
	mentions(t, p.Open(), "not a schema registry")
	// An outage does not, nor a lack of the permission to list subjects.
	equal(t, p.Open(), nil)
	equal(t, p.Open(), nil)
	converts(t, p, frames["avro"], tree(user(false)))
}

// failing gives each code once before it lets the service answer.
func failing[T any](codes *[]uint32, service func(T) (proto.Message, uint32)) func(T) (proto.Message, uint32) {
	return func(request T) (proto.Message, uint32) {
		if len(*codes) == 0 {
			return service(request)
		}
		code := (*codes)[0]
		*codes = (*codes)[1:]
		return nil, code
	}
}

func TestAnOutageFailsNoRecord(t *testing.T) {
	registry := &changing{Registry: users}
	url := serve(t, registry)
	var httpCodes, schemaCodes []uint32
	services := host.Services{HTTP: failing(&httpCodes, host.Egress{Allow: []string{url}}.Do), Schema: failing(&schemaCodes, users.GetSchema)}

	decode := openWith(t, "avro.decode", services, settings{"url": url})
	httpCodes = []uint32{pprocutils.ErrorCodeHTTPTransport, pprocutils.ErrorCodeHTTPTimeout, pprocutils.ErrorCodeHTTPDNS}
	began := time.Now()
	converts(t, decode, frames["avro"], tree(user(false)))
	t.Logf("pauses of nominally 700 ms took %v", time.Since(began))

	encode := openWith(t, "protobuf.encode", services, settings{"url": url}, subject("protobuf"))
	registry.statuses, schemaCodes = []int{503, 429}, []uint32{pprocutils.ErrorCodeInternal}
	input := after(row)
	input.Metadata = attached("payload", "avro", "1")
	equal(t, one(encode, input).Payload.After, frames["protobuf"])
	equal(t, len(httpCodes)+len(schemaCodes)+len(registry.statuses), 0)
}

func TestFailover(t *testing.T) {
	down, up := serve(t, &changing{statuses: []int{503, 503}}), serve(t, users)
	p := openWith(t, "avro.decode", host.Services{HTTP: host.Egress{Allow: []string{down, up}}.Do}, settings{"url": down + "," + up})
	converts(t, p, frames["avro"], tree(user(false)))
}

func TestAStandbyIsCheckedBeforeItIsNeeded(t *testing.T) {
	first, standby := serve(t, users), serve(t, users)
	p := start(t, "avro.decode", host.Services{HTTP: host.Egress{Allow: []string{first}}.Do})
	equal(t, p.Configure(settings{"url": first + "," + standby}), nil)
	mentions(t, p.Open(), "`sdk.egress.allow: "+standby+"`")
}

func TestSchemasAreCachedAndFailuresAreNot(t *testing.T) {
	registry := &changing{}
	p := open(t, "avro.decode", registry)
	mentions(t, one(p, after(frames["avro"])).Err, "schema ID 1", "404")
	// This one is longer than the buffer that asks for it.
	registry.Registry, registry.requests = host.Registry{{ID: 1, Schema: users[0].Schema + strings.Repeat(" ", 100_000)}}, 0
	for range 3 {
		converts(t, p, frames["avro"], tree(user(false)))
	}
	equal(t, registry.requests, 1)
}

func TestAWrongSetupFailsOneRecordAndThenStopsThePipeline(t *testing.T) {
	registry := &changing{Registry: users}
	p := open(t, "avro.decode", registry)
	registry.statuses = []int{401, 401}
	results := must(p.Process(after(nil), after(frames["avro"]), after(frames["avro"])))
	equal(t, len(results), 2)
	mentions(t, results[1].Err, "401", "auth.secretRef")
	equal(t, len(must(p.Process(after(frames["avro"])))), 0)
}

func TestLatestIsRefreshedByTheRecordsClock(t *testing.T) {
	registry := &changing{Registry: users[:1:1]}
	p := open(t, "avro.encode", registry, subject("avro"))
	idAt := func(minutes time.Duration) int {
		input := after(raw(userJSON))
		input.Metadata = opencdc.Metadata{"opencdc.readAt": strconv.FormatInt(1.7e18+int64(minutes*time.Minute), 10)}
		return int(one(p, input).Payload.After.(raw)[4])
	}
	equal(t, idAt(0), 1)
	registry.Registry = append(registry.Registry, host.Entry{ID: 9, Subject: "avro", Version: 2, Schema: users[0].Schema})
	equal(t, idAt(4), 1)
	registry.statuses = []int{503}
	equal(t, []int{idAt(5), idAt(10)}, []int{1, 9})
}

func TestLatestIsRefreshedWithoutAClock(t *testing.T) {
	// The first record has no time, or one that is far ahead of the others'.
	for _, times := range [][2]string{{"", ""}, {"4000000000000000000", "1700000000000000000"}} {
		registry := &changing{Registry: users[:1:1]}
		p, input := open(t, "avro.encode", registry, subject("avro")), after(raw(userJSON))
		input.Metadata = opencdc.Metadata{"opencdc.readAt": times[0]}
		equal(t, one(p, input).Payload.After, frames["avro"])
		registry.Registry = append(registry.Registry, host.Entry{ID: 9, Subject: "avro", Version: 2, Schema: users[0].Schema})
		registry.requests, input.Metadata["opencdc.readAt"] = 0, times[1]
		results := must(p.Process(slices.Repeat([]opencdc.Record{input}, 10_000)...))
		equal(t, []int{int(results[9_999].Payload.After.(raw)[4]), registry.requests}, []int{9, 1})
	}
}

func TestAutoRegisterWithOurRegistry(t *testing.T) {
	server := exec.CommandContext(t.Context(), os.Getenv("SCHEMADUCT"), "registry", "serve", "--db", filepath.Join(t.TempDir(), "db"), "--listen", "127.0.0.1:0")
	log := bufio.NewScanner(must(server.StderrPipe()))
	equal(t, server.Start(), nil)
	t.Cleanup(func() { _ = server.Wait() })
	url := ""
	for url == "" && log.Scan() {
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(log.Text())
	}

	services := host.Services{HTTP: host.Egress{Allow: []string{url}}.Do}
	encode := openWith(t, "avro.encode", services, settings{"url": url, "schema.strategy": "autoRegister", "schema.autoRegister.subject": "a/b c"})
	decode := openWith(t, "avro.decode", services, settings{"url": url, "output": "json"})
	converts(t, decode, one(encode, after(tree{"n": 1})).Payload.After, raw(`{"n":1}`))
	converts(t, decode, one(encode, after(tree{"n": nil})).Payload.After, raw(`{"n":null}`))
	mentions(t, one(encode, after(tree{"n": int64(1<<53 + 1)})).Err, "may have been rounded")
	many := tree{"n": nil, "a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": 7, "h": 8}
	converts(t, decode, one(encode, after(many)).Payload.After, raw(`{"n":null,"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8}`))
}
