package results

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

// JUnit is a report with a suite for each workflow.
type JUnit struct {
	XMLName xml.Name `xml:"testsuites"`
	counts
	Suites []*suite `xml:"testsuite"`
}

type counts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type suite struct {
	Name string `xml:"name,attr"`
	counts
	Time  string      `xml:"time,attr"`
	Cases []*testCase `xml:"testcase"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    string   `xml:"time,attr"`
	Failure *verdict `xml:"failure"`
	Error   *verdict `xml:"error"`
	Skipped *verdict `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

type verdict struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Tails keeps the end of each step's log, by the step's name.
type Tails map[string][]byte

// tailBytes keeps a report within what CI systems read.
const tailBytes = 32 << 10

// Add takes the next line of a step.
func (t Tails) Add(line api.LogLine) {
	text := append(append(t[line.Step], render.Printable(line.Text)...), '\n')
	if len(text) > 2*tailBytes {
		text = slices.Clone(text[len(text)-tailBytes-1:])
	}
	t[line.Step] = text
}

func (t Tails) of(step string) string {
	if text := t[step]; len(text) > tailBytes {
		return "…" + strings.ToValidUTF8(string(text[len(text)-tailBytes:]), "")
	}
	return string(t[step])
}

// Add adds a workflow's suite. The workflow is a case too, since it may fail with no step to blame.
func (j *JUnit) Add(run *Run, logs Tails) {
	status := run.Workflow.Status
	b := builder{Run: run, logs: logs, suite: &suite{Name: run.Name, Time: seconds(status.StartedAt, status.FinishedAt)}}
	if root := render.BuildTree(run.Steps); root != nil {
		b.visit(root)
	}
	b.add("workflow", api.Step{Phase: status.Phase, Message: status.Message, StartedAt: status.StartedAt, FinishedAt: status.FinishedAt}, "")
	j.Suites = append(j.Suites, b.suite)
	for _, c := range b.Cases {
		b.count(c)
		j.count(c)
	}
}

// AddUnstarted adds a workflow that could not be started.
func (j *JUnit) AddUnstarted(name string, cause error) {
	j.Add(&Run{Name: name, Workflow: &api.Workflow{Status: api.WorkflowStatus{Phase: api.Errored, Message: cause.Error()}}}, nil)
}

// Bytes returns the file. The encoder replaces whatever XML cannot hold.
func (j *JUnit) Bytes() ([]byte, error) {
	data, err := xml.MarshalIndent(j, "", "  ")
	return slices.Concat([]byte(xml.Header), data, []byte("\n")), err
}

func (n *counts) count(c *testCase) {
	n.Tests++
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}

// builder makes the suite of one workflow.
type builder struct {
	*Run
	*suite
	logs Tails
}

// visit adds the cases of a step and of its hooks. A case is a step without children, or one that failed although no child did.
// Of a retried steps or DAG template, only the last attempt counts.
func (b builder) visit(step *render.Branch) {
	var children, hooks []*render.Branch
	for _, child := range step.Children {
		if child.Hook {
			hooks = append(hooks, child)
		} else {
			children = append(children, child)
		}
	}
	failedByItself := step.Phase.Bad() && !slices.ContainsFunc(children, func(c *render.Branch) bool { return c.Phase.Bad() })
	retried := step.Type == render.TypeRetry && len(children) > 0
	switch {
	case retried && len(children[len(children)-1].Children) == 0:
		b.addAttempts(step.Step, children)
		children = nil
	case retried:
		children = children[len(children)-1:]
	case len(children) == 0 && step.Type != render.TypeStepGroup, failedByItself:
		b.add(b.label(step.Name), step.Step, b.logs.of(step.Name))
	}
	for _, next := range slices.Concat(children, hooks) {
		b.visit(next)
	}
}

// addAttempts makes one case of a retried task.
func (b builder) addAttempts(retry api.Step, attempts []*render.Branch) {
	var output strings.Builder
	for i, attempt := range attempts {
		if len(attempts) > 1 {
			fmt.Fprintln(&output, strings.TrimSpace(fmt.Sprintf("--- attempt %d: %s %s", i, attempt.Phase, attempt.Message)))
		}
		output.WriteString(b.logs.of(attempt.Name))
	}
	if last := attempts[len(attempts)-1].Message; last != "" && last != retry.Message {
		retry.Message = strings.TrimPrefix(retry.Message+": "+last, ": ")
	}
	b.add(b.label(retry.Name), retry, output.String())
}

func (b builder) add(name string, step api.Step, output string) {
	c := &testCase{Name: name, Class: b.suite.Name, Time: seconds(step.StartedAt, step.FinishedAt), Output: output}
	message := cmp.Or(step.Message, string(step.Phase))
	switch step.Phase {
	case api.Failed:
		c.Failure = &verdict{message, message}
	case api.Errored:
		c.Error = &verdict{message, message}
	case api.Skipped, api.Omitted:
		c.Skipped = &verdict{Message: message}
	}
	if !step.Phase.Finished() {
		c.Error = &verdict{Message: "it had not finished when the run was interrupted"}
	}
	b.Cases = append(b.Cases, c)
}

func seconds(from, to time.Time) string {
	if from.IsZero() || to.IsZero() {
		return "0"
	}
	return fmt.Sprintf("%.3f", to.Sub(from).Seconds())
}
