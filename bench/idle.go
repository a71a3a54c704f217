package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/bench/lab"
)

// idleMillis is how long an agent is watched doing nothing.
const idleMillis = 10_000

// newcomer starts `agent -dev` with the driver that it picks where there is no container engine.
func newcomer(l *lab.Lab) *lab.Agent { return l.InMemory("-driver", "exec") }

// ofThreads returns the words of a file that Linux keeps for each thread of a process.
func ofThreads(pid, file string) (threads [][]string) {
	for _, path := range lab.Must(filepath.Glob(filepath.Join("/proc", pid, "task/*", file))) {
		// A thread may have ended since it was listed.
		if text, err := os.ReadFile(path); err == nil {
			threads = append(threads, strings.Fields(string(text)))
		}
	}
	return threads
}

// withSupervisor returns the process IDs of an idle agent and its supervisor.
func withSupervisor(a *lab.Agent) []string {
	pids := []string{strconv.Itoa(a.Process.Process.Pid)}
	for _, children := range ofThreads(pids[0], "children") {
		pids = append(pids, children...)
	}
	if len(pids) != 2 {
		lab.Failf("expected an agent and its supervisor, and found the processes %v", pids)
	}
	return pids
}

func cpuSeconds(pids []string) (seconds float64) {
	for _, pid := range pids {
		for _, words := range ofThreads(pid, "schedstat") {
			seconds += lab.Must(strconv.ParseFloat(words[0], 64)) / 1e9
		}
	}
	return seconds
}

// residentMiB sums a line of the processes' smaps_rollup.
func residentMiB(pids []string, line string) (mib float64) {
	for _, pid := range pids {
		_, rest, _ := strings.Cut(string(lab.Must(os.ReadFile(filepath.Join("/proc", pid, "smaps_rollup")))), "\n"+line+":")
		var kib float64
		lab.Must(fmt.Sscan(rest, &kib))
		mib += kib / 1024
	}
	return mib
}

func idle(l *lab.Lab) {
	if runtime.GOOS != "linux" {
		fmt.Fprintln(os.Stderr, "bench: skipping the idle agent: it is measured through Linux's /proc")
		return
	}
	// Other processes of the same file would take a share of its pages, and so lower the PSS.
	own := filepath.Join(l.Dir(), "weir")
	output(l, "cp", l.Binary, own)
	l.Binary = own

	starts := make([]float64, l.Rounds)
	for i := range starts {
		l.Scope(func() { starts[i] = newcomer(l).Ready })
	}
	l.Report(lab.Figure{What: "Start of `agent -dev`, until it is healthy", Value: lab.Median(starts) * 1000, Unit: "ms"})

	a := newcomer(l)
	a.Run(lab.OneTask())
	pids := withSupervisor(a)
	before := cpuSeconds(pids)
	seconds := lab.Timed(func() { time.Sleep(time.Duration(l.Size(idleMillis)) * time.Millisecond) })
	l.Report(lab.Figure{What: "CPU of an idle `agent -dev` and its supervisor", Value: (cpuSeconds(pids) - before) / seconds * 100, Unit: "% of a core"})
	l.Report(lab.Figure{
		What: "Memory of an idle `agent -dev` and its supervisor", Value: residentMiB(pids, "Pss"), Unit: "MiB", AtMost: new(50.0),
		Detail: fmt.Sprintf("PSS after one task, %s MiB of it anonymous; summed RSS, which counts the binary's shared pages twice, %s MiB",
			lab.Number(residentMiB(pids, "Anonymous")), lab.Number(residentMiB(pids, "Rss"))),
	})
}
