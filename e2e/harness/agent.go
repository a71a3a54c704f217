package harness

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/api"
)

// Agent is an agent process, and a shell whose commands talk to it.
type Agent struct {
	*Shell
	// Process is the agent's present process, which Restart replaces.
	Process *Process
	Address string
	Client  *api.Client
	args    []string
}

// Dev starts `agent -dev` and waits until it is ready. Its driver is raw_exec, so tasks can reach the test's files.
func Dev(t testing.TB, flags ...string) *Agent {
	t.Helper()
	a := NewShell(t).Agent(slices.Concat([]string{"-dev", "-driver", "raw_exec"}, flags)...)
	a.AwaitReady()
	return a
}

// Agent starts an agent without waiting for it, since one of several may need the others.
// If it is running at the test's end, its invariants are checked and it must shut down cleanly.
func (s *Shell) Agent(flags ...string) *Agent {
	s.t.Helper()
	a := &Agent{Address: ClosedAddress(s.t)}
	a.Shell, a.args = s.With("WEIR_ADDR=http://"+a.Address), slices.Concat([]string{"agent", "-http-addr", a.Address}, flags)
	client, err := api.New(api.Config{Addresses: []string{a.Address}})
	Must(s.t, err)
	a.Client = client
	a.launch()
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("the agent: %s", a.Process.result())
		}
		if !a.Process.Exited() {
			defer a.Stop()
			a.Run(0, "operator", "check")
		}
	})
	return a
}

func (a *Agent) launch() { a.Process = a.Launch(func(*exec.Cmd) {}, a.args...) }

// AwaitReady waits until the agent is healthy.
func (a *Agent) AwaitReady() {
	a.t.Helper()
	Until(a.t, "the agent is healthy", func() bool {
		if a.Process.Exited() {
			a.t.Fatalf("the agent exited: %s", a.Process.result())
		}
		return a.Client.Health(a.t.Context()) == nil
	})
}

// Restart starts an agent that has exited again, with the same flags, and waits until it is ready.
func (a *Agent) Restart() {
	a.t.Helper()
	a.launch()
	a.AwaitReady()
}

// Stop shuts the agent down, and requires the exit code 0.
func (a *Agent) Stop() Result {
	a.t.Helper()
	a.Process.Signal(syscall.SIGTERM)
	return a.Process.Wait(0)
}

// Submit submits a file with one workflow, and returns the workflow's name.
func (a *Agent) Submit(text string, flags ...string) string {
	a.t.Helper()
	args := slices.Concat([]string{"submit", a.File("submitted.yaml", text), "-o", "name"}, flags)
	return strings.TrimSpace(a.Run(0, args...).Stdout)
}

// Get returns a workflow as `get -o json` prints it.
func (a *Agent) Get(name string) api.Workflow {
	a.t.Helper()
	return JSON[api.Workflow](a.Run(0, "get", name, "-o", "json"))
}

func (a *Agent) Steps(name string) []api.Step {
	a.t.Helper()
	steps, err := ListSteps(a.t.Context(), a.Client, name)
	Must(a.t, err)
	return steps
}

// ListSteps reads every page of a workflow's steps.
func ListSteps(ctx context.Context, client *api.Client, workflow string) ([]api.Step, error) {
	return ListAll(func(page api.Page) ([]api.Step, api.Meta, error) {
		return client.Steps(ctx, workflow, api.StepListOptions{Page: page})
	})
}

// ListAll reads every page of a list.
func ListAll[T any](list func(api.Page) ([]T, api.Meta, error)) (all []T, _ error) {
	for item, err := range api.All(list) {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// AwaitSteps waits until exactly n of a workflow's steps match.
func (a *Agent) AwaitSteps(name string, n int, matches func(api.Step) bool) {
	a.t.Helper()
	Until(a.t, fmt.Sprintf("%d steps of %s match", n, name), func() bool {
		return len(slices.DeleteFunc(a.Steps(name), func(s api.Step) bool { return !matches(s) })) == n
	})
}

// AssertSettled checks that no step of a workflow is unfinished, and returns the steps by display name.
func (a *Agent) AssertSettled(name string) map[string]api.Step {
	a.t.Helper()
	steps := map[string]api.Step{}
	for _, step := range a.Steps(name) {
		steps[step.DisplayName] = step
		if !step.Phase.Finished() {
			a.t.Errorf("%s is left %s", step.Name, step.Phase)
		}
	}
	return steps
}
