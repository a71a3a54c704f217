package lab

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weirflow/weir/api"
)

// Agent is a running weir agent.
type Agent struct {
	*Process
	API       *api.Client
	HTTP, RPC string
	// DataDir is empty if the agent keeps its state in memory.
	DataDir string
	// Ready is how many seconds it took to become healthy.
	Ready float64

	lab  *Lab
	args []string
}

// launch starts an agent on free loopback ports, without waiting for it.
func (l *Lab) launch(dataDir string, flags ...string) *Agent {
	a := &Agent{HTTP: FreeAddress(), DataDir: dataDir, lab: l}
	a.API = Must(api.New(api.Config{Addresses: []string{a.HTTP}, RetryFor: -1}))
	a.args = slices.Concat([]string{"agent", "-http-addr", a.HTTP}, flags)
	if dataDir != "" {
		a.args = append(a.args, "-data-dir", dataDir)
	}
	if !slices.Contains(flags, "-client") {
		a.RPC = FreeAddress()
		a.args = append(a.args, "-rpc-addr", a.RPC)
	}
	command := slices.Concat(l.Wrapper, []string{l.Binary}, a.args)
	a.Process = l.Start(command[0], command[1:]...)
	return a
}

func (a *Agent) awaitHealthy() *Agent {
	a.Ready = a.lab.AwaitReady(a.Process, func() bool { return a.API.Health(a.lab.Ctx) == nil })
	return a
}

// Restart stops the agent, and waits until it is healthy again.
func (a *Agent) Restart() {
	a.Stop()
	a.Process = a.lab.Start(a.lab.Binary, a.args...)
	a.awaitHealthy()
}

// InMemory starts `agent -dev` without a data folder.
func (l *Lab) InMemory(flags ...string) *Agent {
	return l.launch("", append(flags, "-dev")...).awaitHealthy()
}

// Dev starts a durable server and its node in one process, and warms it up with one task.
func (l *Lab) Dev(driver string, flags ...string) *Agent {
	a := l.launch(l.Dir(), append(flags, "-dev", "-driver", driver)...).awaitHealthy()
	a.Run(OneTask())
	return a
}

// Servers starts a durable cluster that has no nodes. The leader comes first.
func (l *Lab) Servers(n int, flags ...string) []*Agent {
	gossip, servers := make([]string, n), make([]*Agent, n)
	for i := range n {
		gossip[i] = FreeAddress()
	}
	for i := range n {
		own := []string{"-server", "-name", fmt.Sprint("server-", i), "-serf-addr", gossip[i], "-bootstrap-expect", strconv.Itoa(n), "-join", strings.Join(gossip, ",")}
		servers[i] = l.launch(l.Dir(), append(own, flags...)...)
	}
	for _, s := range servers {
		s.awaitHealthy()
	}
	leader := slices.IndexFunc(servers, func(s *Agent) bool { return s.Metric("weir_raft_leader") == 1 })
	servers[0], servers[max(leader, 0)] = servers[max(leader, 0)], servers[0]
	return servers
}

// Client starts a client agent that joins the servers.
func (l *Lab) Client(driver string, servers ...*Agent) *Agent {
	var addresses []string
	for _, s := range servers {
		addresses = append(addresses, s.RPC)
	}
	return l.launch(l.Dir(), "-client", "-name", "node", "-driver", driver, "-servers", strings.Join(addresses, ",")).awaitHealthy()
}

// Submit starts a workflow, and returns its name.
func (a *Agent) Submit(w Workflow) string {
	return Must(a.API.Submit(a.lab.Ctx, w.File, api.SubmitOptions{})).Metadata.Name
}

// Wait follows a workflow to its end. It sleeps between reads so as not to take a core, which may add 1% to a timing.
func (a *Agent) Wait(name string) *api.Workflow {
	read := func(ctx context.Context, q api.Query) (*api.Workflow, api.Meta, error) {
		return a.API.Workflow(ctx, name, api.WorkflowOptions{Query: q, OmitNodes: true, OmitSpec: true})
	}
	begun := time.Now()
	for update, err := range api.Watch(a.lab.Ctx, read, api.WatchOptions{}) {
		Check(err)
		if !update.Found {
			break
		}
		if update.Value.Status.Phase.Finished() {
			return update.Value
		}
		// A sleep lasts at least a millisecond, so a shorter one is skipped.
		if rest := time.Since(begun) / 100; rest >= time.Millisecond {
			time.Sleep(rest)
		}
	}
	Failf("the workflow %s is gone", name)
	return nil
}

// Run runs a workflow, all of whose tasks must succeed, and returns the seconds from its submission to its end.
func (a *Agent) Run(w Workflow) float64 {
	var ended *api.Workflow
	seconds := Timed(func() { ended = a.Wait(a.Submit(w)) })
	Expect(ended, api.Succeeded, w.Tasks, w.Tasks)
	return seconds
}

// Expect ends the workload unless a workflow has the phase, and succeeded of its tasks have succeeded.
func Expect(w *api.Workflow, phase api.Phase, succeeded, tasks int) {
	if progress := fmt.Sprintf("%d/%d", succeeded, tasks); w.Status.Phase != phase || w.Status.Progress != progress {
		Failf("%s is %s with %s tasks, not %s with %s: %s", w.Metadata.Name, w.Status.Phase, w.Status.Progress, phase, progress, w.Status.Message)
	}
}

// Metric returns the value of a series, or 0 if it is absent. series includes its labels, as /metrics prints them.
func (a *Agent) Metric(series string) float64 {
	response, err := a.API.Do(a.lab.Ctx, http.MethodGet, "/metrics", nil, nil)
	Check(err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if value, found := strings.CutPrefix(lines.Text(), series+" "); found {
			return Must(strconv.ParseFloat(value, 64))
		}
	}
	return 0
}

// LiveHeap forces a garbage collection, and returns the bytes that are still in use.
func (a *Agent) LiveHeap() float64 {
	response, err := a.API.Do(a.lab.Ctx, http.MethodGet, "/debug/pprof/heap?gc=1", nil, nil)
	Check(err)
	defer response.Body.Close()
	Must(io.Copy(io.Discard, response.Body))
	return a.Metric("go_memstats_heap_alloc_bytes")
}

// DiskBytes sums the sizes of the files in the data folder. A file with several hard links counts once.
func (a *Agent) DiskBytes() (sum float64) {
	sizes := map[uint64]int64{}
	// A snapshot may be renamed or removed during the walk, so errors are ignored.
	_ = filepath.WalkDir(a.DataDir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				sizes[info.Sys().(*syscall.Stat_t).Ino] = info.Size()
			}
		}
		return nil
	})
	for _, size := range sizes {
		sum += float64(size)
	}
	return sum
}
