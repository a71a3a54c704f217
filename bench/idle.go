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

// startDefaultDev starts `agent -dev` as a new user would, with the driver that it picks where there is no container engine.
func startDefaultDev(l *lab.Lab) *lab.Agent { return l.InMemory("-driver", "exec") }

// readThreadFiles reads a file in /proc for each thread of a process, and returns the words of each.
func readThreadFiles(pid, file string) (threads [][]string) {
	for _, path := range lab.Must(filepath.Glob(filepath.Join("/proc", pid, "task/*", file))) {
		// A thread may have ended since it was listed.
		if text, err := os.ReadFile(path); err == nil {
			threads = append(threads, strings.Fields(string(text)))
		}
	}
	return threads
}

// agentAndSupervisorPIDs returns the process IDs of an idle agent and its supervisor.
func agentAndSupervisorPIDs(a *lab.Agent) []string {
	pids := []string{strconv.Itoa(a.Process.Process.Pid)}
	for _, children := range readThreadFiles(pids[0], "children") {
		pids = append(pids, children...)
	}
	if len(pids) != 2 {
		lab.Failf("expected an agent and its supervisor, and found the processes %v", pids)
	}
	return pids
}

// cpuSeconds returns how long the processes' present threads have run.
func cpuSeconds(pids []string) (seconds float64) {
	for _, pid := range pids {
		for _, words := range readThreadFiles(pid, "schedstat") {
			seconds += lab.Must(strconv.ParseFloat(words[0], 64)) / 1e9
		}
	}
	return seconds
}

// residentMiB sums one line, such as Pss, of the processes' smaps_rollup files.
func residentMiB(pids []string, line string) (mib float64) {
	for _, pid := range pids {
		_, rest, _ := strings.Cut(string(lab.Must(os.ReadFile(filepath.Join("/proc", pid, "smaps_rollup")))), "\n"+line+":")
		var kib float64
		lab.Must(fmt.Sscan(rest, &kib))
		mib += kib / 1024
	}
	return mib
}

// idle measures how fast `agent -dev` starts, and the CPU and memory that it uses while it has no work.
func idle(l *lab.Lab) {
	if runtime.GOOS != "linux" {
		fmt.Fprintln(os.Stderr, "bench: skipping the idle agent: it is measured through Linux's /proc")
		return
	}
	// The agent runs from a copy, since other processes of the same binary would share its pages and so lower its PSS.
	own := filepath.Join(l.Dir(), "weir")
	runProgram(l, "cp", l.Binary, own)
	l.Binary = own

	start := lab.MedianOf(l.Rounds, func() (seconds float64) {
		l.Scope(func() { seconds = startDefaultDev(l).Ready })
		return seconds
	})
	l.Report(lab.Figure{What: "Start of `agent -dev`, until it is healthy", Value: start * 1000, Unit: "ms"})

	a := startDefaultDev(l)
	a.Run(lab.OneTask())
	pids := agentAndSupervisorPIDs(a)
	before := cpuSeconds(pids)
	seconds := lab.Timed(func() { time.Sleep(time.Duration(l.Size(idleMillis)) * time.Millisecond) })
	l.Report(lab.Figure{What: "CPU of an idle `agent -dev` and its supervisor", Value: (cpuSeconds(pids) - before) / seconds * 100, Unit: "% of a core"})
	l.Report(lab.Figure{
		What: "Memory of an idle `agent -dev` and its supervisor", Value: residentMiB(pids, "Pss"), Unit: "MiB", AtMost: new(50.0),
		Detail: fmt.Sprintf("PSS after one task, %s MiB of it anonymous; summed RSS, which counts the binary's shared pages twice, %s MiB",
			lab.Number(residentMiB(pids, "Anonymous")), lab.Number(residentMiB(pids, "Rss"))),
	})
}
