package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/bench/simulated"
)

const mib = 1 << 20

// pastServer is a server with a history.
type pastServer struct {
	*lab.Agent
	// early is when a quarter of its workflows had been created.
	early time.Time
	// anonymous, mapped and heap are its memory in bytes, and rate how many workflows it finished in a second.
	anonymous, mapped, heap, rate float64
}

// history compares a server that has finished a million workflows with one that has finished ten thousand, under default settings.
func history(l *lab.Lab) {
	small, large := fillHistory(l, 10_000), fillHistory(l, max(l.Size(1_000_000), 10_000))
	compare := func(what, note string, value func(*pastServer) float64) {
		l.Report(lab.Figure{
			What: what + " with 1,000,000 finished workflows", Value: value(large) / value(small), Unit: "× that with 10,000", AtMost: new(1.3), Simulated: true,
			Detail: fmt.Sprintf("%s MiB against %s%s", lab.Number(value(large)/mib), lab.Number(value(small)/mib), note),
		})
	}
	mapped := fmt.Sprintf("; the mapped binary and Raft log add %s and %s", lab.Number(large.mapped/mib), lab.Number(small.mapped/mib))
	compare("Anonymous memory", mapped, func(s *pastServer) float64 { return s.anonymous })
	compare("Live heap", "", func(s *pastServer) float64 { return s.heap })
	for _, filter := range []struct {
		name string
		set  func(*api.WorkflowListOptions, *pastServer)
	}{
		{"phase", func(o *api.WorkflowListOptions, _ *pastServer) { o.Phases = []api.Phase{api.Failed} }},
		{"label", func(o *api.WorkflowListOptions, _ *pastServer) { o.Selector = "team=t3" }},
		{"template", func(o *api.WorkflowListOptions, _ *pastServer) { o.Template = "job-5" }},
		{"name's prefix", func(o *api.WorkflowListOptions, _ *pastServer) { o.Prefix = "job-5-" }},
		{"time", func(o *api.WorkflowListOptions, s *pastServer) { o.Finished.Until = s.early }},
		{"phase, label and time", func(o *api.WorkflowListOptions, s *pastServer) {
			o.Phases, o.Selector, o.Created.Until = []api.Phase{api.Succeeded}, "team=t3", s.early
		}},
	} {
		page := func(s *pastServer) func() float64 {
			options := api.WorkflowListOptions{Archived: true, Page: api.Page{Limit: 50}}
			filter.set(&options, s)
			return func() float64 { return lab.MedianOf(21, func() float64 { return timePage(l, s, options) }) }
		}
		pair := l.Alternate(page(large), page(small))
		l.Report(lab.Figure{
			What: "Page of 50 by " + filter.name + " among them", Value: pair.Ratio, Unit: "× that among 10,000", AtMost: new(2.0),
			Detail: fmt.Sprintf("%s against %s", lab.Millis(pair.A), lab.Millis(pair.B)),
		})
	}
	archived := large.Metric("weir_archived_workflows")
	l.Report(lab.Figure{
		What: "Data folder with them", Value: large.DiskBytes() / archived, Unit: "bytes a workflow",
		Detail: fmt.Sprintf("the budget counts %s; they ran at %s a second", lab.Number(large.Metric(`weir_archive_bytes{namespace="default"}`)/archived), lab.Number(large.rate)),
	})
	lab.Check(large.Process.Process.Kill())
	large.Restart()
	if after := large.Metric("weir_archived_workflows"); after != archived {
		lab.Failf("%.0f of %.0f archived workflows are left after the restart", after, archived)
	}
	l.Report(lab.Figure{What: "Restart with them, after SIGKILL", Value: large.Ready, Unit: "s", AtMost: new(5.0)})
}

func timePage(l *lab.Lab, s *pastServer, options api.WorkflowListOptions) float64 {
	return lab.Timed(func() {
		page, _, err := s.API.Workflows(l.Ctx, options)
		lab.Check(err)
		if len(page) != options.Limit {
			lab.Failf("the page of %+v has %d workflows", options, len(page))
		}
	})
}

// fillHistory starts a server, and runs n one-task workflows on it. They come from 17 templates and 19 teams, and one in 23 fails.
func fillHistory(l *lab.Lab, n int) *pastServer {
	const nodes, slots, submitters, templates, teams, failures, samples = 8, 16, 64, 17, 19, 23, 100
	s := &pastServer{Agent: l.Servers(1)[0]}
	var anonymous []float64
	l.Scope(func() {
		simulated.Start(l, nodes, slots, s.Agent)
		for i := range templates {
			const template = `{"kind": "WorkflowTemplate", "metadata": {"name": "job-%d"}, "spec": {"entrypoint": "t", "templates": [{"name": "t", "container": {"command": ["/bin/true"]}}]}}`
			lab.Must(s.API.Apply(l.Ctx, fmt.Appendf(nil, template, i), api.ApplyOptions{}))
		}
		submit := func(i int) {
			shutdown := ""
			if i%failures == 0 {
				shutdown = "Terminate"
			}
			const file = `{"metadata": {"generateName": "job-%[1]d-", "labels": {"team": "t%d"}}, "spec": {"workflowTemplateRef": {"name": "job-%[1]d"}, "shutdown": %[3]q}}`
			s.Submit(lab.Workflow{File: fmt.Appendf(nil, file, i%templates, i%teams, shutdown)})
		}
		s.rate = float64(n) / lab.Timed(func() {
			for part := range samples {
				lab.Parallel(submitters, n/samples, func(i int) { submit(part*n/samples + i) })
				anonymous = append(anonymous, residentBytes(s.Process, "RssAnon"))
				if part == samples/4 {
					s.early = time.Now()
				}
			}
			l.Until("all workflows have finished", func() bool {
				return s.Metric(`weir_workflows{namespace="default",phase="Running"}`)+s.Metric(`weir_workflows{namespace="default",phase="Pending"}`) == 0
			})
		})
	})
	// Memory rises and falls with the collector, so this takes the median of the last quarter, under load.
	s.anonymous, s.mapped, s.heap = lab.Median(anonymous[samples*3/4:]), residentBytes(s.Process, "RssFile"), s.LiveHeap()
	return s
}

// residentBytes reads one kind of a process's memory from /proc.
func residentBytes(p *lab.Process, kind string) float64 {
	status := strings.Fields(string(lab.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))))
	return lab.Must(strconv.ParseFloat(status[slices.Index(status, kind+":")+1], 64)) * 1024
}
