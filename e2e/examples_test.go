package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

type exampleRun struct {
	// command is the file and its flags.
	command string
	code    int
	prints  []string
	lacks   []string
}

var exampleRuns = []exampleRun{
	{command: "hello.yaml", prints: []string{"Bonjour, world!", "count: Said 3 greetings.", "Succeeded"}},
	{command: "hello.yaml -p name=O'Neil,a=b", prints: []string{"Hola, O'Neil,a=b!"}},
	{command: "steps.yaml", prints: []string{"build: done", "test shard 12: done", "publish: done", "12/12"}},
	{command: "conditions.yaml", prints: []string{"building from source", "deploying to staging"}, lacks: []string{"telling the customers"}},
	{command: "conditions.yaml -p target=production", prints: []string{"deploying to production", "telling the customers"}},
	{command: "retries.yaml", prints: []string{"the server is busy", "fetched after 2 retries"}},
	{command: "retries.yaml -p failures=9", code: 1, prints: []string{"fetch(3): the server is busy"}, lacks: []string{"fetch(4)"}},
	{command: "outputs.yaml", prints: []string{"sum: 12 words in all"}},
	{command: "exit-handler.yaml", prints: []string{"migrating", "leaving maintenance mode"}, lacks: []string{"ended as"}},
	{command: "exit-handler.yaml -p code=3", code: 1, prints: []string{"the migration ended as Failed"}},
	{command: "configmap.yaml", prints: []string{"backing up users, to keep for 30 days"}},
	{command: "recursion.yaml", prints: []string{"fetched page 1", "fetched page 2", "fetched page 3"}, lacks: []string{"page 4"}},
	{command: "semaphore.yaml", prints: []string{"upload(3:west)(0): turned away", "Succeeded"}},
	{command: "fail-fast.yaml", code: 1, prints: []string{"unused variable", "the pipeline ended as Failed"}, lacks: []string{"compiled", "published"}},
}

// drivenExamples need a person, an agent or stubs, and have tests of their own.
var drivenExamples = []string{"approval.yaml", "batch.nomad.hcl", "release"}

func TestTheExampleJob(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	// The second run replaces the first.
	for range 2 {
		a.Run(0, "job", "run", harness.Path("examples", "batch.nomad.hcl"), "--log").Prints("shard 2 resized to 320 pixels", "3/3").Lacks("warning")
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for _, run := range exampleRuns {
		// The default is exec where that works, and raw_exec elsewhere.
		for name, driver := range map[string][]string{"default": nil, "raw_exec": {"-driver", "raw_exec"}} {
			t.Run(run.command+"/"+name, func(t *testing.T) {
				t.Parallel()
				words := strings.Fields(run.command)
				args := slices.Concat([]string{"run", harness.Path("examples", words[0])}, words[1:], driver)
				harness.NewShell(t).Run(run.code, args...).Prints(run.prints...).Lacks(run.lacks...).Lacks("warning")
			})
		}
	}
}

func TestEveryExampleIsRunAndLintsClean(t *testing.T) {
	t.Parallel()
	files, err := os.ReadDir(harness.Path("examples"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if !slices.Contains(drivenExamples, file.Name()) && !slices.ContainsFunc(exampleRuns, func(run exampleRun) bool { return run.command == file.Name() }) {
			t.Errorf("no test runs examples/%s", file.Name())
		}
	}
	harness.NewShell(t).Run(0, "lint", harness.Path("examples")).Says("no faults in").Lacks("warning")
}
