package nomad_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/spec/nomad"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs/limits"
)

func withScript(lines string) string {
	return withTask("driver = \"exec\"\nconfig {\ncommand = \"sh\"\nargs = [\"-c\", <<-EOF\n" + lines + "EOF\n]\n}")
}

func TestJobsAsPeopleSaveThem(t *testing.T) {
	clean := "# café\n" + withScript("  echo é \\\n    ${NOMAD_JOB_ID}\n")
	want, faults := nomad.Load("f", []byte(clean))
	if len(faults) > 0 || want.Spec.Templates[2].Container.Args[1] != "echo é \\\n  $(NOMAD_JOB_ID)\n" {
		t.Fatalf("got %+v, %v", want, faults)
	}
	windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"Windows": windows, "UTF-16": wide, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"tabs and trailing spaces": strings.NewReplacer(" = ", "\t=\t", "{\n", "{ \t\n").Replace(strings.TrimSpace(clean)),
	} {
		if got, faults := nomad.Load("f", []byte(text)); !cmp.Equal(want, got) || len(faults) > 0 {
			t.Errorf("%s: %v\n%s", name, faults, cmp.Diff(want, got))
		}
	}
}

func TestLimitsAtTheirEdges(t *testing.T) {
	job := withTask(runnable)
	for _, c := range []struct {
		limit     limits.Limit
		mebibytes uint64
		job       func(n int) string
		// other is the error of a job that is within the limit, where none can be valid.
		other string
	}{
		{limits.JobBytes, 16, func(n int) string { return job + strings.Repeat(" ", n-len(job)) }, ""},
		{limits.JobDepth, 2, func(n int) string { return job + "a = " + strings.Repeat("[", n) + strings.Repeat("]", n) }, `does not run "a"`},
		{limits.JobConstraints, 4, func(n int) string { return withTask(runnable + strings.Repeat(constraint("${meta.a}", "=", "x"), n)) }, ""},
		{limits.LoopItems, 2, func(n int) string { return strings.Replace(job, "task", fmt.Sprintf("count = %d\ntask", n), 1) }, ""},
		{limits.ExpressionNodes, 256, func(n int) string { return withScript(strings.Repeat("x\n", n+1)) }, ""},
		{limits.FileErrors, 16, func(n int) string { return job + strings.Repeat("a {}\n", n) }, `does not run "a"`},
	} {
		limittest.Edge(t, c.limit, c.mebibytes, func(over int) error {
			_, faults := nomad.Load("f", []byte(c.job(c.limit.Max+over)))
			for _, fault := range faults {
				if c.other == "" || !strings.Contains(fault.Message, c.other) {
					return fmt.Errorf("%s", fault)
				}
			}
			return nil
		})
	}
}

// FuzzLoad requires that a job is either refused at a place, or fit to store and run.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		withScript("echo $${HOME} {{x}} ${NOMAD_ALLOC_INDEX}\n"),
		withTask(runnable + "env { A = 1.50 }\nresources {\ncpu = 500\ndevice \"nvidia/gpu\" { count = 2 }\n}"),
		withTask("driver = \"docker\"\nconfig { image = \"a\" }\n" + constraint("${node.unique.name}", "!=", "n") + constraint("${meta.a}", "is_set", "")),
		"job \"j\" {\nregion = \"eu\"\ndatacenters = [\"a\", null]\n}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		workflow, faults := nomad.Load("f", []byte(text))
		refused := false
		for _, fault := range faults {
			refused = refused || !fault.Warning
			if fault.Line < 1 || fault.Column < 1 || fault.Message == "" {
				t.Errorf("malformed fault %+v", fault)
			}
		}
		if refused != (workflow == nil) {
			t.Fatalf("got %+v with %v", workflow, faults)
		} else if refused {
			return
		}
		stored, err := json.Marshal(&workflow.Spec)
		if err == nil {
			_, err = program.Load(stored)
		}
		if err != nil {
			t.Error(err)
		}
	})
}
