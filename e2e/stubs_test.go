package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// runWith runs a text with more flags.
func runWith(s *harness.Shell, code int, text string, flags ...string) harness.Result {
	return s.Run(code, append([]string{"run", "-driver", "raw_exec", s.File("run.yaml", text)}, flags...)...)
}

func nodeNamed(t *testing.T, w api.Workflow, displayName string) api.NodeStatus {
	t.Helper()
	for _, node := range w.Status.Nodes {
		if node.DisplayName == displayName {
			return node
		}
	}
	t.Fatalf("there is no step %s", displayName)
	return api.NodeStatus{}
}

func TestEveryKindOfTemplateCanBeAStub(t *testing.T) {
	t.Parallel()
	output := func(from string) string { return ", outputs: {parameters: [{name: out, valueFrom: {" + from + "}}]}" }
	for kind, body := range map[string]string{
		"container": `container: {image: x, envFrom: [{secretRef: {name: absent}}], volumeMounts: [{name: disk, mountPath: /d}]}, nodeSelector: {a: b}, ` +
			`inputs: {artifacts: [{name: in, path: /in, gcs: {bucket: b, key: k}}]}` + output("path: /out"),
		"containerSet": `containerSet: {containers: [{name: main, image: x}]}` + output("path: /out"),
		"daemon":       `daemon: true, container: {image: x}`,
		"steps":        `parallelism: 1, steps: [[{name: a, template: fail}]]` + output(`parameter: "{{steps.a.outputs.result}}"`),
		"dag":          `dag: {tasks: [{name: a, template: fail}]}` + output(`parameter: "{{tasks.a.outputs.result}}"`),
		"suspend":      `suspend: {}` + output("supplied: {}"),
		"http":         `http: {url: "http://` + harness.ClosedAddress(t) + `"}`,
		"resource":     `resource: {action: create, manifest: "kind: Job"}` + output("jsonPath: '{.metadata.name}'"),
		"plugin":       `plugin: {slack: {text: hello}}`,
		"data":         `data: {source: {artifactPaths: {name: keys, s3: {key: k}}}, transformation: [{expression: data}]}`,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			flag, passed, want := "it", "{{steps.it.status}}", "got Succeeded"
			if strings.Contains(body, "outputs:") {
				flag, passed, want = "it={parameters: {out: 'a $$ \"b\"'}}", "{{steps.it.outputs.parameters.out}}", `got a $$ "b"`
			} else if kind == "daemon" {
				passed, want = "{{steps.it.ip}}", "got 127.0.0.1"
			}
			text := workflow("volumes: [{name: disk, persistentVolumeClaim: {claimName: absent}}]",
				`{name: main, steps: [[{name: it, template: it}], [{name: after, template: say, arguments: {parameters: [{name: i, value: "`+passed+`"}]}}]]}`,
				"{name: it, "+body+"}", script("fail", "false"), `{name: say, `+takesItem+`, script: {command: [cat], source: "got {{inputs.parameters.i}}"}}`)
			result := runWith(harness.NewShell(t), 0, text, "--stub", flag).Prints(want)
			if strings.Contains(result.Stderr, "warning") {
				t.Errorf("it warns: %s", result)
			}
		})
	}
}

func TestAStubTakesNothingOfTheDefaults(t *testing.T) {
	t.Parallel()
	defaults := "templateDefaults: {script: {image: x, envFrom: [{secretRef: {name: absent}}]}, sidecars: [{name: side, image: x}]}, nodeSelector: {a: b}"
	runWith(harness.NewShell(t), 0, workflow(defaults, "{name: main, script: {source: x}}"), "--stub", "main={result: played}").Prints("played").Lacks("warning")
}

func TestCallsWithoutARetryTakeAStubsEntriesInTurn(t *testing.T) {
	t.Parallel()
	text := workflow("", `{name: main, steps: [[{name: flip, template: flip}], [{name: again, template: main, when: "{{steps.flip.outputs.result}} == tails"}]]}`, script("flip", "false"))
	// Each workflow starts at the first entry.
	result := runWith(harness.NewShell(t), 0, text+"---\n"+text, "--stub", "flip={result: tails},{result: tails},{result: heads}")
	if tails, heads := strings.Count(result.Stdout, "flip: tails"), strings.Count(result.Stdout, "flip: heads"); tails != 4 || heads != 2 {
		t.Errorf("%d tails and %d heads: %s", tails, heads, result)
	}
}

func TestAStubsErrorsAndTaggedExitCodes(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	text := workflow("", fanOut(2), script("item", "true", takesItem, "retryStrategy: {limit: 1, retryPolicy: OnError}"))
	w := harness.JSON[api.Workflow](runWith(s, 1, text, "-o", "json", "--stub", `item={error: the node melted},"{{inputs.parameters.i}}"`))
	for name, want := range map[string]api.Phase{"each(0:0)(0)": api.Errored, "each(0:0)(1)": api.Succeeded, "each(1:1)(0)": api.Errored, "each(1:1)(1)": api.Failed} {
		if node := nodeNamed(t, w, name); node.Phase != want || want == api.Errored && node.Message != "the node melted" {
			t.Errorf("%s is %s (%s), want %s", name, node.Phase, node.Message, want)
		}
	}
}

func TestARealTaskReadsAStubsArtifacts(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.File("tests/data/deep/file", "from a folder\n")
	s.File("tests/my.stubs.yaml", "make: {artifacts: {text: \"given text\\n\"}, files: {tree: data}, result: "+strings.Repeat("x", 100_000)+"}")
	text := workflow("", `{name: main, steps: [[{name: make, template: make}], [{name: read, template: read, arguments: {artifacts: [`+
		`{name: text, from: "{{steps.make.outputs.artifacts.text}}"}, {name: tree, from: "{{steps.make.outputs.artifacts.tree}}"}]}}]]}`,
		script("make", "false", "outputs: {artifacts: [{name: text, path: /a, archive: {none: {}}}, {name: tree, path: /b, globalName: all}]}"),
		script("read", "cat $DIR/text $DIR/tree/deep/file", "inputs: {artifacts: [{name: text, path: $DIR/text}, {name: tree, path: $DIR/tree}]}"))
	runWith(s, 0, text, "--stubs", "tests/my.stubs.yaml", "--output-dir", "out").Prints("read: given text", "read: from a folder")
	wantFiles(t, s, map[string]string{
		"out/steps/main.make/artifacts/text": "given text\n", "out/steps/main.make/artifacts/tree/deep/file": "from a folder\n", "out/outputs/artifacts/all/deep/file": "from a folder\n",
	})
}

func TestFaultsOfStubsComeBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	text := workflow("", `{name: main, steps: [[{name: first, template: touch}], [{name: second, template: build}]]}`,
		script("touch", "echo ran >> $DIR/ran"), script("build", "true", "outputs: {parameters: [{name: version, valueFrom: {path: /v}}]}"))
	for flag, want := range map[string]string{
		"biuld":                             `did you mean "build"`,
		"second":                            `the step of that name runs "build"`,
		"build":                             `succeeds without the output parameter "version"`,
		"build=1,0":                         `(entry 2) succeeds without`,
		"build={parameters: {version2: 1}}": `did you mean "version"`,
		"build={parameters: {version: '{{inputs.parameters.absent}}'}}": "absent",
	} {
		runWith(s, 1, text, "--stub", flag).Says(want)
	}
	runWith(s, 2, text, "--stub", "build=256").Says("0 to 255")
	runWith(s, 2, text, "--stub", "build={files: {a: absent}}").Says("absent")
	runWith(s, 1, text, "--stubs", s.File("bad.yaml", "touch: 0\nbuild: {exitcode: 1}")).Says("bad.yaml:2:9", `did you mean "exitCode"`)
	runWith(s, 1, text, "--stubs", s.File("empty.yaml", "# nothing")).Says("holds no stub")
	if len(s.Lines("ran")) > 0 {
		t.Error("a step ran")
	}
}

func TestAnAgentActsNoStub(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	stubbed := runWith(a.Shell, 0, workflow("", script("main", "true")), "--stub", "main={result: played}", "-o", "json").Says("played")
	source := `{"metadata": {"name": "copy"}, "spec": ` + string(harness.JSON[api.Workflow](stubbed).Spec) + "}"
	a.Run(1, "submit", "--log", a.File("copy.json", source)).Lacks("played")
}

func TestSkippedWaitsKeepTheOrderAndTheDeadlines(t *testing.T) {
	t.Parallel()
	text := workflow("activeDeadlineSeconds: 360000",
		`{name: main, dag: {tasks: [{name: short, template: short}, {name: limited, template: limited, depends: short}, {name: never, template: never}, `+
			`{name: flaky, template: flaky}, {name: server, template: server}]}}`,
		`{name: short, suspend: {duration: 7h}}`, `{name: never, suspend: {}}`, `{name: server, daemon: true, container: {command: [sleep, "1000"]}}`,
		script("limited", "true", "activeDeadlineSeconds: 600"),
		script("flaky", "false", "retryStrategy: {limit: 10, backoff: {duration: 6h, factor: 2, maxDuration: 24h}}"))
	w := harness.JSON[api.Workflow](runWith(harness.NewShell(t), 1, text, "--skip-waits", "-o", "json"))
	hours := func(at time.Time) int { return int(at.Sub(w.Status.StartedAt).Round(time.Hour).Hours()) }
	for name, want := range map[string]int{"flaky(0)": 0, "flaky(1)": 6, "short": 7, "limited": 7, "flaky(2)": 18, "flaky": 18, "never": 100} {
		if node := nodeNamed(t, w, name); hours(node.FinishedAt) != want || node.FinishedAt.Before(node.StartedAt) {
			t.Errorf("%s ran from %s to %s, want it to end in hour %d", name, node.StartedAt, node.FinishedAt, want)
		}
	}
	if flaky, limited := nodeNamed(t, w, "flaky"), nodeNamed(t, w, "limited"); !strings.Contains(flaky.Message, "max duration") || limited.Phase != api.Succeeded {
		t.Errorf("flaky says %q, and limited is %s", flaky.Message, limited.Phase)
	}
}

func TestNoWaitIsSkippedWhileATaskRuns(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	gate := s.Gate("gate")
	text := workflow("", `{name: main, steps: [[{name: work, template: work}, {name: nap, template: nap}]]}`, script("work", held), `{name: nap, suspend: {duration: 5h}}`)
	run := s.Start("run", "-driver", "raw_exec", s.File("run.yaml", text), "--skip-waits", "-o", "json")
	s.AwaitLines("pids", 2)
	gate.Pass(1)
	w := harness.JSON[api.Workflow](run.Wait(0))
	if work, nap := nodeNamed(t, w, "work"), nodeNamed(t, w, "nap"); nap.FinishedAt.Sub(work.FinishedAt) < 4*time.Hour {
		t.Errorf("the task ended at %s, and the wait at %s", work.FinishedAt, nap.FinishedAt)
	}
}
