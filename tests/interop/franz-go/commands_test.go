package franzgo

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// The registry commands, on a server that is not ours.
func TestCommandsOnAnotherServer(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	fake, source := startFake(t)
	const subject = "team/users value"
	must(source.CreateSchema(ctx, subject, first))
	must(source.CreateSchema(ctx, subject, second))
	uses := []sr.SchemaReference{{Name: "User", Subject: subject, Version: 2}}
	team := must(source.CreateSchema(ctx, "teams", sr.Schema{Schema: `{"type":"array","items":"User"}`, References: uses}))
	equal(t, source.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatFull}, "teams")[0].Err, nil)
	command := func(registry string, arguments ...string) *exec.Cmd {
		process := exec.CommandContext(ctx, os.Getenv("SCHEMADUCT"), append(arguments, "--registry", registry)...)
		process.Dir = folder
		return process
	}
	run := func(registry string, arguments ...string) string {
		t.Helper()
		process, log := command(registry, arguments...), &strings.Builder{}
		process.Stderr = log
		output, err := process.Output()
		if err != nil {
			t.Fatal(arguments, err, log.String())
		}
		return string(output)
	}
	write := func(name, text string) { equal(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600), nil) }

	write("user.avsc", second.Schema)
	equal(t, run(fake, "registry", "check", subject, "user.avsc"), subject+": already registered, as version 2\n")
	equal(t, strings.Contains(run(fake, "registry", "check", "new", "user.avsc"), "a new subject"), true)
	write("next.avsc", strings.Replace(second.Schema, `""`, `"none"`, 1))
	equal(t, run(fake, "registry", "check", subject, "next.avsc"), subject+": compatible\n")
	equal(t, strings.Contains(run(fake, "registry", "diff", subject), `~ User.id: type "int" -> "long"`), true)
	equal(t, strings.Contains(run(fake, "registry", "get", "--id", "2", "--pretty"), subject+", version 2"), true)
	run(fake, "registry", "delete", subject, "1", "--yes")
	equal(t, must(source.SubjectVersions(ctx, subject)), []int{2})

	write("theirs.json", run(fake, "registry", "export"))
	run("embedded:copy.db", "registry", "import", "theirs.json")
	equal(t, subjects(run("embedded:copy.db", "registry", "export")), subjects(run(fake, "registry", "export")))

	// That server has the mode IMPORT, but takes no IDs in it.
	empty, refusing := startFake(t)
	refusal, err := command(empty, "registry", "import", "theirs.json").CombinedOutput()
	equal(t, err != nil && strings.Contains(string(refusal), "does not support"), true)
	must(refusing.CreateSchema(ctx, subject, first))

	mirror, target := startFake(t)
	must(target.CreateSchema(ctx, "other", incompatible))
	write("in", "\x00\x00\x00\x00\x03\x00")
	frame := run(fake, "copy", "in?framing=whole", "-?framing=whole", "--to-registry", mirror)
	equal(t, frame, "\x00\x00\x00\x00\x04\x00")
	equal(t, must(target.SchemaByID(ctx, 4)), must(source.SchemaByID(ctx, team.ID)))
	equal(t, must(target.SubjectVersions(ctx, subject)), []int{2})
}

func startFake(t *testing.T) (string, *sr.Client) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	return fake.URL(), must(sr.NewClient(sr.URLs(fake.URL())))
}

// subjects are those of an export, without the times of registration, which not every server has.
func subjects(export string) any {
	var file struct{ Subjects []map[string]any }
	if err := json.Unmarshal([]byte(export), &file); err != nil {
		panic(err)
	}
	for _, subject := range file.Subjects {
		for _, version := range subject["versions"].([]any) {
			delete(version.(map[string]any), "ts")
		}
	}
	return file.Subjects
}
