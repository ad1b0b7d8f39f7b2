package conduit

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/conduitio/conduit-commons/opencdc"

	"schemaduct/interop/conduit/host"
)

// vector is a frame with its JSON form. With Refused, each direction in Run must fail with that text.
type vector struct {
	Name, Format, JSON, Message string
	Run                         []string
	Frame, Refused              *string
	Schemas                     host.Registry
	Settings                    settings
}

func TestVectors(t *testing.T) {
	files := must(filepath.Glob(os.Getenv("INTEROP_VECTORS") + "/*.jsonl"))
	if len(files) == 0 {
		t.Skip("INTEROP_VECTORS names no folder of vectors")
	}
	for _, file := range files {
		for line := range bytes.Lines(must(os.ReadFile(file))) {
			var v vector
			equal(t, json.Unmarshal(line, &v), nil)
			for _, verb := range v.Run {
				t.Run(fmt.Sprint(v.Format, ".", verb, " ", v.Name), func(t *testing.T) {
					inBothVersions(t, map[string]func(*testing.T, bool){"decode": v.decodes, "encode": v.encodes}[verb])
				})
			}
		}
	}
}

func (v vector) encodes(t *testing.T, v2 bool) {
	if p := v.encoder(t, v2); v.Refused != nil {
		mentions(t, one(p, after(raw(v.JSON))).Err, *v.Refused)
	} else {
		converts(t, p, raw(v.JSON), v.frame())
	}
}

func (v vector) decodes(t *testing.T, v2 bool) {
	asText, asTree := open(t, v.Format+".decode", v.Schemas, v.Settings, settings{"output": "json"}), open(t, v.Format+".decode", v.Schemas, v.Settings)
	asText.V2, asTree.V2 = v2, v2
	text, structured := one(asText, after(v.frame())), one(asTree, after(v.frame()))
	if v.Refused != nil {
		mentions(t, text.Err, *v.Refused)
		mentions(t, structured.Err, *v.Refused)
		return
	}
	want := parse(raw(v.JSON))
	equal(t, text.Err, nil)
	equal(t, parse(text.Payload.After), want)

	_, isObject := want.(object)
	if isObject && !v2 && hasWideInteger(want) {
		mentions(t, structured.Err, "output: json")
		return
	}
	equal(t, structured.Err, nil)
	if !isObject {
		equal(t, structured, text)
	} else if !holds(object(structured.Payload.After.(tree)), want, v2) {
		t.Fatalf("got %#v, want %s", structured.Payload.After, v.JSON)
	}

	// Conduit shuffles the keys of maps, so the way back is compared by value.
	if slices.Contains(v.Run, "encode") {
		again := one(v.encoder(t, v2), structured.Record)
		equal(t, again.Err, nil)
		equal(t, one(asTree, again.Record), structured)
		if v2 {
			equal(t, parse(one(asText, again.Record).Payload.After), want)
		}
	}
}

func (v vector) encoder(t *testing.T, v2 bool) *host.Processor {
	given := subject(v.Schemas[len(v.Schemas)-1].Subject)
	if v.Message != "" {
		given["message"] = v.Message
	}
	p := open(t, v.Format+".encode", v.Schemas, given, v.Settings)
	p.V2 = v2
	return p
}

func (v vector) frame() opencdc.Data {
	if v.Frame == nil {
		return nil
	}
	return raw(must(hex.DecodeString(*v.Frame)))
}

// floatBits is a JSON number with a fraction or an exponent. Any other is a *big.Int.
type floatBits uint64

func parse(text opencdc.Data) (value any) {
	if text != nil {
		decoder := json.NewDecoder(bytes.NewReader(text.(raw)))
		decoder.UseNumber()
		must(0, decoder.Decode(&value))
	}
	return exact(value)
}

func exact(value any) any {
	switch value := value.(type) {
	case json.Number:
		if strings.ContainsAny(string(value), ".eE") {
			return floatBits(math.Float64bits(must(value.Float64())))
		}
		integer, _ := new(big.Int).SetString(string(value), 10)
		return integer
	case []any:
		for i := range value {
			value[i] = exact(value[i])
		}
	case object:
		for key := range value {
			value[key] = exact(value[key])
		}
	}
	return value
}

func hasWideInteger(value any) bool {
	switch value := value.(type) {
	case *big.Int:
		return value.BitLen() > 53
	case []any:
		return slices.ContainsFunc(value, hasWideInteger)
	case object:
		for _, member := range value {
			if hasWideInteger(member) {
				return true
			}
		}
	}
	return false
}

// holds says whether structured data has the value of parsed JSON.
func holds(got, want any, v2 bool) bool {
	switch got := got.(type) {
	case float64:
		integer, isInteger := want.(*big.Int)
		return want == floatBits(math.Float64bits(got)) || !v2 && isInteger && integer.String() == strconv.FormatFloat(got, 'f', -1, 64)
	case int64, uint64:
		integer, isInteger := want.(*big.Int)
		return isInteger && integer.String() == fmt.Sprint(got)
	case []byte:
		return want == base64.StdEncoding.EncodeToString(got)
	case json.Number:
		return want == string(got)
	case []any:
		items, isList := want.([]any)
		return isList && slices.EqualFunc(got, items, func(a, b any) bool { return holds(a, b, v2) })
	case object:
		members, isObject := want.(object)
		for key, member := range got {
			if wanted, has := members[key]; !has || !holds(member, wanted, v2) {
				return false
			}
		}
		return isObject && len(got) == len(members)
	}
	return got == want
}
