package render

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"

	"github.com/weirflow/weir/api"
)

var rewrite = flag.Bool("rewrite", false, "write the golden files afresh")

var (
	start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	now   = start.Add(95 * time.Second)
)

func golden(t *testing.T, name string, lines []string) {
	t.Helper()
	path, got := filepath.Join("testdata", name+".txt"), strings.ReplaceAll(strings.Join(lines, "\n"), "\x1b", `\e`)+"\n"
	if *rewrite {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s (-want +got; -rewrite accepts):\n%s", path, diff)
	}
}

// outline builds steps depth first.
type outline []api.Step

func (o *outline) add(parent uint64, kind, name string, phase api.Phase, more api.Step) uint64 {
	more.Seq, more.Parent, more.Type, more.DisplayName, more.Phase, more.StartedAt = uint64(len(*o)+1), parent, kind, name, phase, start
	if phase.Finished() {
		more.FinishedAt = start.Add(time.Duration(more.Seq) * 170 * time.Millisecond)
	}
	*o = append(*o, more)
	return more.Seq
}

// pipeline has every kind of step and of waiting.
func pipeline() Tree {
	var o outline
	root := o.add(0, "Steps", "nightly-x7k2p", api.Running, api.Step{Template: "main", WaitsFor: "child"})
	group := o.add(root, TypeStepGroup, "[0]", api.Succeeded, api.Step{})
	setUp := o.add(group, "DAG", "set-up", api.Succeeded, api.Step{Template: "set-up"})
	o.add(setUp, TypePod, "cache", api.Errored, api.Step{Template: "fetch", Message: "bad\x1b[2J\x1b]0;title\a\r\nnews\u202e"})
	o.add(setUp, TypePod, "日本語", api.Succeeded, api.Step{Template: "fetch"})
	o.add(setUp, "Skipped", "warm", api.Omitted, api.Step{Message: "omitted: depends condition not met"})

	group = o.add(root, TypeStepGroup, "[1]", api.Running, api.Step{})
	loop := o.add(group, TypeLoop, "shard", api.Running, api.Step{Template: "work", Counts: &api.Counts{Total: 20000, Succeeded: 8000, Failed: 1, Active: 128, Folded: true}})
	o.add(loop, TypePod, "shard(17:"+strings.Repeat("long", 30)+")", api.Failed, api.Step{Template: "work", Message: "main: Error (exit code 1)"})
	o.add(loop, TypePod, "shard(8001:b)", api.Pending, api.Step{Template: "work", WaitsFor: "node"})
	retry := o.add(group, TypeRetry, "upload", api.Running, api.Step{Template: "upload", WaitsFor: "backoff"})
	o.add(retry, TypePod, "upload(0)", api.Failed, api.Step{Template: "upload", Message: "main: Error (exit code 75)"})
	o.add(group, "Skipped", "announce", api.Skipped, api.Step{Message: "when 'a == b' evaluated false"})
	o.add(group, TypePod, "index", api.Pending, api.Step{Template: "work", WaitsFor: "parallelism"})
	o.add(root, TypePod, "hooks.running", api.Running, api.Step{Template: "notify", Hook: true, WaitsFor: "task"})
	return Tree{Root: BuildTree(o), Now: now, FoldLoops: 10}
}

// failedLoop is small enough to come whole, and is folded here.
func failedLoop(fold int) Tree {
	var o outline
	root := o.add(0, "Steps", "loop", api.Failed, api.Step{Message: "child 'loop-1' failed"})
	group := o.add(root, TypeStepGroup, "[0]", api.Failed, api.Step{})
	loop := o.add(group, TypeLoop, "each", api.Failed, api.Step{Counts: &api.Counts{Total: 12, Succeeded: 5, Failed: 5}})
	for i := range 10 {
		o.add(loop, TypePod, fmt.Sprintf("each(%d)", i), []api.Phase{api.Succeeded, api.Failed}[i%2], api.Step{})
	}
	o.add(root, TypeStepGroup, "[1]", api.Errored, api.Step{Message: "withParam is not a list"})
	return Tree{Root: BuildTree(o), Now: now, FoldLoops: fold}
}

func TestTrees(t *testing.T) {
	golden(t, "pipeline", Style{}.Tree(pipeline()))
	golden(t, "pipeline-narrow", Style{Width: 80}.Tree(pipeline()))
	golden(t, "pipeline-compact", Style{Width: 80, Height: 12}.Tree(pipeline()))
	golden(t, "pipeline-short", Style{Width: 80, Height: 7}.Tree(pipeline()))
	golden(t, "loop-whole", Style{}.Tree(failedLoop(0)))
	golden(t, "loop-folded", Style{}.Tree(failedLoop(10)))
	golden(t, "loop-colour", Style{Color: true}.Tree(failedLoop(10)))
}

func TestTreesFitAnyWindow(t *testing.T) {
	for width := 2; width < 130; width += 7 {
		for height := 3; height < 18; height++ {
			lines := Style{Width: width, Height: height}.Tree(pipeline())
			if len(lines) > height {
				t.Fatalf("%d lines in a height of %d", len(lines), height)
			}
			for _, line := range lines {
				if uniseg.StringWidth(line) >= width {
					t.Fatalf("%q in a width of %d", line, width)
				}
			}
		}
	}
}

func TestSummaries(t *testing.T) {
	w := &api.Workflow{
		Metadata: api.Metadata{Name: "nightly", Namespace: "data"},
		Status: api.WorkflowStatus{
			Phase: api.Failed, Message: "Step exceeded its deadline", StartedAt: start, FinishedAt: start.Add(61 * time.Second), Progress: "3/4",
			Outputs: &api.Outputs{Parameters: []api.Parameter{{Name: "rows", Value: "1\n2"}}},
		},
	}
	step := api.Step{Name: "nightly.load", DisplayName: "load", Template: "sql", Phase: api.Failed, Message: "main: Error (exit code 7)", ExitCode: new(7)}
	list := []api.WorkflowSummary{
		{Namespace: "data", Name: "queued", Phase: api.Pending, CreatedAt: now.Add(-26 * time.Hour), Progress: "0/0"},
		{Namespace: "web", Name: "nightly", Phase: api.Running, CreatedAt: start, StartedAt: start, Progress: "3/4", Message: "a\tb"},
	}
	var s Style
	lines := append(s.Details(w, []api.Parameter{{Name: "a", Value: "1"}, {Name: "b"}}, now), "", s.Status(w, now), "")
	lines = append(lines, s.Failure(step, []api.LogLine{{Text: "connecting"}, {Text: "no such table"}})...)
	lines = append(append(lines, ""), s.Workflows(list, true, now)...)
	golden(t, "summaries", append(lines, s.Notes([]api.Step{{Note: "once"}, {}, {Note: "once"}})...))
}

func TestOnlyATerminalIsGuardedFromTaskText(t *testing.T) {
	line := api.LogLine{DisplayName: "a\nb", Text: "\x1b[2Jone\ttwo\r\u009b"}
	if got := (Style{}).Log(line, false); got != "a b: "+line.Text {
		t.Errorf("a pipe gets %q", got)
	}
	if got := (Style{Terminal: true}).Log(line, false); got != "a b: one\ttwo" {
		t.Errorf("a terminal gets %q", got)
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0ms", 999 * time.Millisecond: "999ms", 9999 * time.Millisecond: "9.9s", 59900 * time.Millisecond: "59s",
		time.Minute: "1m00s", 61 * time.Minute: "1h01m", 49 * time.Hour: "2d01h",
	} {
		if got := Duration(d); got != want {
			t.Errorf("%v is %q, want %q", d, got, want)
		}
	}
}

func TestScreen(t *testing.T) {
	const erase = "\r\x1b[2A\x1b[J"
	for style, want := range map[Style]string{
		{}: "first\nsecond\naside\n",
		// The window has room for two lines of the frame and the cursor.
		{Terminal: true, Width: 80, Height: 3}: "first\nb\nc\n" + erase + "second\n",
	} {
		var out bytes.Buffer
		screen := NewScreen(&out, func() Style { return style })
		screen.Print("first")
		screen.Show(func(Style, time.Time) []string { return []string{"a", "b", "c"} })
		screen.Print("second")
		screen.Aside(func() { out.WriteString("aside\n") })
		screen.Clear()
		if got := out.String(); !strings.HasPrefix(got, want) || style.Terminal && !strings.HasSuffix(got, "aside\nb\nc\n"+erase) {
			t.Errorf("%+v gets %q", style, got)
		}
	}
}
