package host

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	schemav1 "github.com/conduitio/conduit-commons/proto/schema/v1"
	"github.com/conduitio/conduit-processor-sdk/pprocutils"
	utilsv1 "github.com/conduitio/conduit-processor-sdk/proto/procutils/v1"
	"google.golang.org/protobuf/proto"
)

// Egress is a processor's rules for HTTP.
type Egress struct {
	// Allow lists origins. With none, egress is disabled.
	Allow []string
	// Secrets has those that are granted. An empty one is not set.
	Secrets map[string]string
	// MaxResponseBytes is 4 MiB by default.
	MaxResponseBytes int
}

// Entry is a schema in a registry, with the names of the REST API.
type Entry struct {
	ID         int             `json:"id"`
	Subject    string          `json:"subject"`
	Version    int             `json:"version"`
	Schema     string          `json:"schema"`
	Type       string          `json:"schemaType,omitempty"`
	References json.RawMessage `json:"references,omitempty"`
	RuleSet    json.RawMessage `json:"ruleSet,omitempty"`
}

// Registry is a read-only registry, in which the schemas have the IDs that a test needs. Later versions come later.
type Registry []Entry

var reservedHeaders = []string{"Authorization", "Host", "Accept-Encoding", "Content-Length", "Connection"}

// Do makes a request, if the rules allow it.
func (e Egress) Do(request *utilsv1.HTTPRequest) (proto.Message, uint32) {
	address := must(url.Parse(request.Url))
	secret, isGranted := e.Secrets[request.AuthSecretRef]
	switch {
	case len(e.Allow) == 0:
		return nil, pprocutils.ErrorCodeHTTPEgressDisabled
	case !slices.Contains(e.Allow, address.Scheme+"://"+address.Host), request.AuthSecretRef != "" && !isGranted:
		return nil, pprocutils.ErrorCodeHTTPForbidden
	case isGranted && secret == "":
		return nil, pprocutils.ErrorCodeHTTPInvalidRequest
	}
	outgoing := must(http.NewRequest(request.Method, request.Url, bytes.NewReader(request.Body)))
	for _, header := range request.Headers {
		name := http.CanonicalHeaderKey(header.Key)
		if slices.Contains(reservedHeaders, name) {
			return nil, pprocutils.ErrorCodeHTTPInvalidRequest
		}
		outgoing.Header[name] = header.Values
	}
	if isGranted {
		outgoing.Header.Set("Authorization", secret)
	}
	response, err := http.DefaultTransport.RoundTrip(outgoing)
	if err != nil {
		return nil, pprocutils.ErrorCodeHTTPTransport
	}
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if len(body) > cmp.Or(e.MaxResponseBytes, 4<<20) {
		return nil, pprocutils.ErrorCodeHTTPResponseTooLarge
	}
	return &utilsv1.HTTPResponse{StatusCode: int32(response.StatusCode), Body: body}, 0
}

func (r Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/subjects" {
		fmt.Fprint(w, "[]")
		return
	}
	for _, entry := range slices.Backward(r) {
		versions := "/subjects/" + entry.Subject + "/versions/"
		paths := []string{fmt.Sprint("/schemas/ids/", entry.ID), fmt.Sprint(versions, entry.Version), versions + "latest"}
		if slices.Contains(paths, request.URL.Path) {
			must(w.Write(must(json.Marshal(entry))))
			return
		}
	}
	http.Error(w, `{"error_code":40403,"message":"not found"}`, http.StatusNotFound)
}

// GetSchema serves the entries as Conduit's own schema service.
func (r Registry) GetSchema(request *utilsv1.GetSchemaRequest) (proto.Message, uint32) {
	code := uint32(pprocutils.ErrorCodeSubjectNotFound)
	for _, entry := range r {
		if entry.Subject != request.Subject {
			continue
		}
		if entry.Version == int(request.Version) {
			return &utilsv1.GetSchemaResponse{Schema: &schemav1.Schema{Type: schemav1.Schema_TYPE_AVRO, Bytes: []byte(entry.Schema)}}, 0
		}
		code = pprocutils.ErrorCodeVersionNotFound
	}
	return nil, code
}
