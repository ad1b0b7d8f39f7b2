package conduit

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/conduitio/conduit-commons/opencdc"

	"schemaduct/interop/conduit/host"
)

func user(v2 bool) object {
	if v2 {
		return object{"id": int64(1), "name": "a"}
	}
	return object{"id": 1.0, "name": "a"}
}

func TestOnlyTheFieldChanges(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v2 bool) {
		for format, frame := range frames {
			framed := opencdc.Record{
				Position:  []byte{0, 0xff},
				Operation: opencdc.OperationUpdate,
				Metadata:  opencdc.Metadata{"a": "b", "": ""},
				Key:       tree{"k": []any{1e300, nil, "ü"}},
				Payload:   opencdc.Change{Before: frame, After: raw("other")},
			}
			decoded := framed
			decoded.Payload.Before = tree(user(v2))
			field := settings{"field": ".Payload.Before"}
			decode, encode := open(t, format+".decode", users, field), open(t, format+".encode", users, field, subject(format))
			decode.V2, encode.V2 = v2, v2
			equal(t, one(decode, framed), host.Result{Record: decoded})
			equal(t, one(encode, decoded), host.Result{Record: framed})
			converts(t, decode, raw("before is absent"), raw("before is absent"))
		}
	})
}

func TestNestedField(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v2 bool) {
		field := settings{"field": ".Payload.After.a.b"}
		around := func(value any) tree { return tree{"large": 1e300, "a": object{"b": value, "c": "AAAA"}} }
		var frame any = []byte(frames["avro"])
		if !v2 {
			frame = base64.StdEncoding.EncodeToString(frames["avro"])
		}
		decode, encode := open(t, "avro.decode", users, field), open(t, "avro.encode", users, field, subject("avro"))
		asText := open(t, "avro.decode", users, field, settings{"output": "json"})
		decode.V2, encode.V2, asText.V2 = v2, v2, v2
		converts(t, decode, around(frame), around(user(v2)))
		converts(t, decode, around(string(frames["avro"])), around(user(v2)))
		converts(t, asText, around(frame), around(userJSON))
		converts(t, encode, around(user(v2)), around(frame))
		converts(t, encode, around(userJSON), around(frame))
		converts(t, decode, tree{"a": nil}, tree{"a": nil})
		mentions(t, one(decode, after(tree{"a": object{}})).Err, "has no .Payload.After.a.b")
	})
}

func TestNumbersThatV1WouldDamage(t *testing.T) {
	frame := func(id int64) raw { return append(binary.AppendVarint(raw("\x00\x00\x00\x00\x01"), id), 0) }
	decode, encode := open(t, "avro.decode", users), open(t, "avro.encode", users, subject("avro"))
	for _, sign := range []int64{1, -1} {
		largest := sign * (1<<53 - 1)
		converts(t, decode, frame(largest), tree{"id": float64(largest), "name": ""})
		converts(t, encode, tree{"id": largest, "name": ""}, frame(largest))
		mentions(t, one(decode, after(frame(largest+sign))).Err, "id", "9007199254740992", "output: json")
		mentions(t, one(encode, after(tree{"id": largest + 2*sign, "name": ""})).Err, "may have been rounded", "output: json")
	}
	// A field of type double loses nothing.
	doubles := host.Registry{{ID: 1, Subject: "avro", Version: 1, Schema: record(`"double"`)}}
	large := tree{"id": 1e18, "name": ""}
	converts(t, open(t, "avro.decode", doubles), one(open(t, "avro.encode", doubles, subject("avro")), after(large)).Payload.After, large)

	decode.V2, encode.V2 = true, true
	converts(t, decode, frame(1<<53+1), tree{"id": int64(1<<53 + 1), "name": ""})
	converts(t, encode, tree{"id": uint64(1<<53 + 1), "name": ""}, frame(1<<53+1))
	converts(t, encode, tree{"id": json.Number("9007199254740993"), "name": ""}, frame(1<<53+1))
}

func TestRoundedNumbersOutsideTheField(t *testing.T) {
	const id = int64(1<<53 + 1)
	p, input := open(t, "avro.decode", users), after(frames["avro"])
	for _, key := range []tree{{"id": id}, {"a": object{"b": []any{"x", object{"c": -id}}}}} {
		input.Key, p.V2 = key, false
		mentions(t, one(p, input).Err, ".Key", "9007199254740992 may have been rounded", "json.encode")
		p.V2 = true
		equal(t, one(p, input).Key, key)
	}
	input.Key, p.V2 = tree{"id": float64(1<<53 - 1)}, false
	equal(t, one(p, input).Key, input.Key)

	doubles := host.Registry{{ID: 1, Subject: "avro", Version: 1, Schema: record(`"double"`)}}
	nested := open(t, "avro.encode", doubles, subject("avro"), settings{"field": ".Payload.After.a.b"})
	field := object{"id": 1e18, "name": ""}
	equal(t, one(nested, after(tree{"a": object{"b": field}})).Err, nil)
	mentions(t, one(nested, after(tree{"a": object{"b": field, "id": id}})).Err, "may have been rounded")
	mentions(t, one(nested, after(tree{"a": object{"b": field}, "b": id})).Err, "may have been rounded")
}

func TestRoundedNumbersInTheField(t *testing.T) {
	for kind, isKept := range map[string]bool{`["null","double"]`: true, `"float"`: true, `["null","long"]`: false, `["long","double"]`: false, `["double","long"]`: false} {
		p := open(t, "avro.encode", host.Registry{{ID: 1, Subject: "avro", Version: 1, Schema: record(kind)}}, subject("avro"))
		for _, id := range []int64{1<<53 + 1, -(1<<53 + 1), 1<<62 + 1, -(1<<62 + 1)} {
			if err := one(p, after(tree{"id": id, "name": ""})).Err; isKept {
				equal(t, err, nil)
			} else {
				mentions(t, err, "may have been rounded")
			}
		}
	}
}

func TestEqualKeysGiveEqualBytes(t *testing.T) {
	registry := host.Registry{{ID: 1, Subject: "map", Version: 1, Schema: `{"type":"map","values":"null"}`}}
	p := open(t, "avro.encode", registry, subject("map"), settings{"field": ".Key"})
	for range 20 {
		key := one(p, opencdc.Record{Key: tree{"a": nil, "b": nil, "c": nil}}).Key
		equal(t, key, raw("\x00\x00\x00\x00\x01\x06\x02a\x02b\x02c\x00"))
	}
}

func attached(side, name, version string) opencdc.Metadata {
	return opencdc.Metadata{"other": "kept", "opencdc." + side + ".schema.subject": name, "opencdc." + side + ".schema.version": version}
}

func TestRowsWithSchemaMetadata(t *testing.T) {
	inBothVersions(t, func(t *testing.T, v2 bool) {
		for format, frame := range frames {
			p := open(t, format+".encode", users, subject(format))
			p.V2 = v2
			update := after(row)
			update.Metadata, update.Key, update.Payload.Before = attached("payload", "avro", "1"), row, row
			want := after(frame)
			want.Metadata, want.Key, want.Payload.Before = opencdc.Metadata{"other": "kept"}, row, tree(user(v2))
			equal(t, one(p, update), host.Result{Record: want})

			asText, wantText := open(t, format+".encode", users, subject(format), settings{"output": "json"}), want
			wantText.Payload.Before = raw(userJSON)
			equal(t, one(asText, update), host.Result{Record: wantText})

			// An earlier processor may have made the row structured.
			update.Payload.After = tree(user(v2))
			equal(t, one(p, update), host.Result{Record: want})

			update.Payload.After = nil
			equal(t, one(p, update), host.Result{Record: update})

			keys := open(t, format+".encode", users, subject(format), settings{"field": ".Key"})
			update.Metadata, want.Key, want.Payload = attached("key", "avro", "1"), frame, update.Payload
			equal(t, one(keys, update), host.Result{Record: want})
		}
	})
}

func TestFrameInsideARow(t *testing.T) {
	outbox := host.Registry{{Subject: "outbox", Version: 1, Schema: record(`"bytes"`)}}
	url := serve(t, users)
	services := host.Services{HTTP: host.Egress{Allow: []string{url}}.Do, Schema: outbox.GetSchema}
	p := openWith(t, "avro.decode", services, settings{"url": url, "field": ".Payload.After.id"})
	event := after(slices.Concat(raw{16}, frames["avro"], raw{0}))
	event.Metadata = attached("payload", "outbox", "1")
	want := after(tree{"id": user(false), "name": ""})
	want.Metadata = opencdc.Metadata{"other": "kept"}
	equal(t, one(p, event), host.Result{Record: want})
}

func TestWrongSchemaMetadata(t *testing.T) {
	p, input := open(t, "avro.encode", users, subject("avro")), after(raw(" "+userJSON))
	for _, wrong := range [][3]string{
		{"nope", "1", "no such subject"},
		{"avro", "2", "no such version"},
		{"avro", "x", "a number from 1"},
		{"avro", "1", "sdk.schema.decode.payload.enabled: false"},
	} {
		input.Metadata = attached("payload", wrong[0], wrong[1])
		mentions(t, one(p, input).Err, wrong[2])
	}
	p = open(t, "avro.encode", users, subject("avro"), settings{"sdk.schema.decode.payload.enabled": "false"})
	equal(t, one(p, input).Payload.After, frames["avro"])
}

func TestSchemaInAKafkaHeader(t *testing.T) {
	input, want := after(row), after(tree(user(false)))
	input.Metadata = opencdc.Metadata{"kafka.header.__value_schema_id": "\x00\x00\x00\x00\x01"}
	equal(t, one(open(t, "avro.decode", users), input), host.Result{Record: want})
}

func TestSubjectTemplates(t *testing.T) {
	input := after(raw(userJSON))
	input.Metadata, input.Key = opencdc.Metadata{"opencdc.collection": "avro"}, tree{"table": "avro"}
	for _, template := range []string{`{{ index .Metadata "opencdc.collection" }}`, `{{ .Key.table }}`} {
		p := open(t, "avro.encode", users, subject(template))
		results := must(p.Process(after(raw(userJSON)), input))
		equal(t, results[0].Err != nil, true)
		equal(t, results[1].Payload.After, frames["avro"])
		equal(t, results[1].Metadata, input.Metadata)
	}
}

func TestSubjectTemplatesReadRows(t *testing.T) {
	named := raw("\x02\x08avro")
	input := after(raw(userJSON))
	input.Metadata, input.Key = attached("key", "avro", "1"), named
	want := input
	want.Payload.After = frames["avro"]
	equal(t, one(open(t, "avro.encode", users, subject("{{ .Key.name }}")), input), host.Result{Record: want})

	input = after(named)
	input.Metadata, input.Key = attached("payload", "avro", "1"), raw(userJSON)
	want = input
	want.Key = frames["avro"]
	keys := open(t, "avro.encode", users, subject("{{ .Payload.After.name }}"), settings{"field": ".Key"})
	equal(t, one(keys, input), host.Result{Record: want})
}

func TestDamagedInputFailsOnlyItsRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range names {
		format, verb, _ := strings.Cut(name, ".")
		given, good, header := settings{}, frames[format], 5
		if verb == "encode" {
			given, good, header = subject(format), raw(userJSON), 0
		}
		var batch []opencdc.Record
		for range 20_000 {
			damaged := slices.Clone(good[:header+random.IntN(len(good)-header+1)])
			for range random.IntN(12) {
				// Lengths past 32 bits matter, as a module's addresses have no more.
				next := []byte{0xff, 0x80, 0x10, byte(random.Uint32())}[random.IntN(4)]
				damaged = slices.Insert(damaged, header+random.IntN(len(damaged)-header+1), next)
			}
			batch = append(batch, after(damaged))
		}
		results := must(open(t, name, users, given).Process(append(batch, after(good))...))
		equal(t, len(results), len(batch)+1)
		equal(t, results[len(batch)].Err, nil)
		equal(t, slices.ContainsFunc(results, func(result host.Result) bool { return result.Err != nil }), true)
	}
}

func TestLimits(t *testing.T) {
	registry := host.Registry{
		{ID: 1, Subject: "list", Version: 1, Schema: `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`},
		{ID: 2, Subject: "nulls", Version: 1, Schema: `{"type":"array","items":"null"}`},
	}
	list := func(depth int) (raw, tree) {
		var value any
		for range depth {
			value = object{"next": value}
		}
		return raw("\x00\x00\x00\x00\x01" + strings.Repeat("\x02", depth-1) + "\x00"), value.(object)
	}
	deepest := settings{"limits.nesting": "400"}
	decode, encode := open(t, "avro.decode", registry, deepest), open(t, "avro.encode", registry, deepest, subject("list"))
	frame, value := list(400)
	converts(t, decode, frame, value)
	converts(t, encode, value, frame)
	frame, value = list(2000)
	mentions(t, one(decode, after(frame)).Err, "limits.nesting")
	mentions(t, one(encode, after(value)).Err, "limits.nesting")

	for _, count := range []int64{1 << 31, 1<<32 + 1, 1 << 62} {
		nulls := raw(append(binary.AppendVarint(raw("\x00\x00\x00\x00\x02"), count), 0))
		mentions(t, one(decode, after(nulls)).Err, "limits.decoded")
	}
}

func TestLargeRecords(t *testing.T) {
	text := strings.Repeat("x", 33<<20)
	frame := raw(append(binary.AppendVarint(raw("\x00\x00\x00\x00\x01\x02"), int64(len(text))), text...))
	// The answer is full after two, and Conduit would send the third again.
	results := must(open(t, "avro.decode", users).Process(after(frame), after(frame), after(frames["avro"])))
	equal(t, len(results), 2)
	equal(t, results[1].Payload.After.(tree)["name"] == text, true)
}

func TestJSONNumbersCrossOnlyIfTheyStayTheSame(t *testing.T) {
	frame := func(json string) opencdc.Record { return after(raw("\x00\x00\x00\x00\x03" + json)) }
	decode := open(t, "jsonschema.decode", users)
	equal(t, one(decode, frame(`{"price":12.30}`)), host.Result{Record: after(tree{"price": 12.3})})
	for _, number := range []string{"0.12345678901234567890", "9007199254740993"} {
		equal(t, strings.Contains(one(decode, frame(`{"n":`+number+`}`)).Err.Error(), "output: json"), true)
	}
	encode := open(t, "jsonschema.encode", users, subject("jsonschema"))
	equal(t, strings.Contains(one(encode, after(tree{"name": "?"})).Err.Error(), "(pattern)"), true)
}
