// Package franzgo tests the registry with franz-go's client.
package franzgo

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func record(fields string) sr.Schema {
	return sr.Schema{Schema: `{"type":"record","name":"User","fields":[` + fields + `]}`}
}

var (
	first        = record(`{"name":"id","type":"int"}`)
	second       = record(`{"name":"id","type":"long"},{"name":"note","type":"string","default":""}`)
	incompatible = record(`{"name":"id","type":"string"}`)
)

func TestRegisterAndRead(t *testing.T) {
	client, ctx := serve(t), t.Context()
	// The subject needs escaping in a path.
	const subject = "team/users value"
	one := must(client.CreateSchema(ctx, subject, first))
	two := must(client.CreateSchema(ctx, subject, second))
	equal(t, []int{one.ID, one.Version, two.ID, two.Version}, []int{1, 1, 2, 2})
	equal(t, must(client.CreateSchema(ctx, subject, first)), one)
	equal(t, must(client.CreateSchema(ctx, "other", first)).ID, one.ID)

	equal(t, must(client.Subjects(ctx)), []string{"other", subject})
	equal(t, must(client.SubjectVersions(ctx, subject)), []int{1, 2})
	equal(t, must(client.SchemaByID(ctx, two.ID)).Schema, second.Schema)
	equal(t, must(client.SchemaTextByVersion(ctx, subject, 1)), first.Schema)
	equal(t, must(client.SchemaByVersion(ctx, subject, -1)), two)
	equal(t, must(client.LookupSchema(ctx, subject, first)), one)
	equal(t, must(client.Schemas(ctx, subject)), []sr.SubjectSchema{one, two})
	equal(t, len(must(client.SchemaUsagesByID(ctx, one.ID))), 2)
	equal(t, code(client.SchemaByID(ctx, 99)), 40403)
	equal(t, code(client.SchemaByVersion(ctx, subject, 3)), 40402)
}

func TestCompatibility(t *testing.T) {
	client, ctx := serve(t), t.Context()
	must(client.CreateSchema(ctx, "users", first))
	equal(t, must(client.CheckCompatibility(ctx, "users", -1, second)).Is, true)
	verdict := must(client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), "users", 1, incompatible))
	equal(t, verdict.Is, false)
	equal(t, strings.Contains(strings.Join(verdict.Messages, "\n"), "field id"), true)
	equal(t, code(client.CreateSchema(ctx, "users", incompatible)), 409)

	equal(t, client.Compatibility(ctx)[0].Level, sr.CompatBackward)
	equal(t, client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatFull}, "users")[0].Err, nil)
	equal(t, client.Compatibility(ctx, "users")[0].Level, sr.CompatFull)
	equal(t, must(client.CheckCompatibility(ctx, "users", -1, second)).Is, false)
	equal(t, client.ResetCompatibility(ctx, "users")[0].Err, nil)
	equal(t, must(client.CreateSchema(ctx, "users", second)).Version, 2)
}

func TestReferences(t *testing.T) {
	client, ctx := serve(t), t.Context()
	money := sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Money { int64 cents = 1; }`}
	must(client.CreateSchema(ctx, "money", money))
	order := sr.Schema{
		Type:       sr.TypeProtobuf,
		Schema:     `syntax = "proto3"; import "money.proto"; message Order { Money total = 1; }`,
		References: []sr.SchemaReference{{Name: "money.proto", Subject: "money", Version: 1}},
	}
	registered := must(client.CreateSchema(ctx, "orders", order))
	equal(t, registered.Type, sr.TypeProtobuf)
	equal(t, registered.References, order.References)
	equal(t, must(client.SchemaReferences(ctx, "money", 1)), []sr.SubjectSchema{registered})
	equal(t, code(client.DeleteSubject(ctx, "money", sr.SoftDelete)), 42206)

	order.Schema = strings.Replace(order.Schema, "Money total", "double total", 1)
	equal(t, must(client.CheckCompatibility(ctx, "orders", -1, order)).Is, false)
}

func TestDelete(t *testing.T) {
	client, ctx := serve(t), t.Context()
	withDeleted := sr.WithParams(ctx, sr.ShowDeleted)
	must(client.CreateSchema(ctx, "users", first))
	two := must(client.CreateSchema(ctx, "users", second))

	equal(t, client.DeleteSchema(ctx, "users", 2, sr.SoftDelete), nil)
	equal(t, must(client.SubjectVersions(ctx, "users")), []int{1})
	equal(t, must(client.SubjectVersions(withDeleted, "users")), []int{1, 2})
	equal(t, must(client.SchemaByID(ctx, two.ID)).Schema, second.Schema)
	equal(t, client.DeleteSchema(ctx, "users", 2, sr.HardDelete), nil)
	equal(t, code(client.SchemaByID(ctx, two.ID)), 40403)

	equal(t, code(client.DeleteSubject(ctx, "users", sr.HardDelete)), 40405)
	equal(t, must(client.DeleteSubject(ctx, "users", sr.SoftDelete)), []int{1})
	equal(t, must(client.Subjects(ctx)), []string{})
	equal(t, must(client.Subjects(withDeleted)), []string{"users"})
	equal(t, must(client.DeleteSubject(ctx, "users", sr.HardDelete)), []int{1})
	equal(t, must(client.Subjects(withDeleted)), []string{})
}

// serve starts an empty registry on a free loopback port.
func serve(t *testing.T) *sr.Client {
	database := filepath.Join(t.TempDir(), "registry.db")
	arguments := []string{"registry", "serve", "--db", database, "--listen", "127.0.0.1:0"}
	server := exec.CommandContext(t.Context(), os.Getenv("SCHEMADUCT"), arguments...)
	log := bufio.NewScanner(must(server.StderrPipe()))
	equal(t, server.Start(), nil)
	t.Cleanup(func() { _ = server.Wait() })
	for log.Scan() {
		if url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(log.Text()); url != "" {
			return must(sr.NewClient(sr.URLs(url)))
		}
		t.Log(log.Text())
	}
	t.Fatal("the registry did not start")
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// code is the registry's error code, or 0.
func code[T any](_ T, err error) int {
	var refusal *sr.ResponseError
	if errors.As(err, &refusal) {
		return refusal.ErrorCode
	}
	return 0
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
