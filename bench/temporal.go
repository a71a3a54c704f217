package main

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/bench/lab"
)

// temporalServer is a running `temporal server start-dev`.
type temporalServer struct {
	address string
	// ready is how many seconds it took to start serving its namespace.
	ready float64
}

// startTemporal starts a server that listens on loopback only, with its checks for a newer version turned off.
func startTemporal(l *lab.Lab, flags ...string) temporalServer {
	address, httpAddress := lab.FreeAddress(), lab.FreeAddress()
	p := l.Start("env", append([]string{
		"TEMPORAL_VERSION_CHECK_DISABLED=1", "temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1",
		"--port", port(address), "--http-port", port(httpAddress), "--dynamic-config-value", "frontend.enableServerVersionCheck=false",
	}, flags...)...)
	server := newHTTPClient(l, httpAddress)
	return temporalServer{address, l.AwaitReady(p, func() bool { return server.answers("/api/v1/namespaces/default") })}
}

// temporalTasks runs the three loads on Temporal through the worker in bench/temporal, with a new durable server for each round.
func temporalTasks(l *lab.Lab) {
	if !installed("temporal", "Temporal's workloads") {
		return
	}
	worker := filepath.Join(l.Dir(), "worker")
	runProgram(l, "go", "build", "-C", "bench/temporal", "-o", worker)
	peer{name: "Temporal", chain: 100, fanOut: 1000, many: 200, run: func(size load) float64 {
		server := startTemporal(l, "--db-filename", filepath.Join(l.Dir(), "db"), "--sqlite-pragma", "journal_mode=WAL")
		return lab.Must(strconv.ParseFloat(runProgram(l, worker, "-address", server.address, fmt.Sprint("-stages=", size.stages),
			fmt.Sprint("-width=", size.width), fmt.Sprint("-workflows=", size.workflows), fmt.Sprint("-submitters=", submitters)), 64))
	}}.compare(l)
}

// startAgainstTemporal compares how fast the two development servers start.
func startAgainstTemporal(l *lab.Lab) {
	if !installed("temporal", "Temporal's start") {
		return
	}
	times := l.Alternate(func() float64 { return startDefaultDev(l).Ready }, func() float64 { return startTemporal(l).ready })
	l.Report(lab.Figure{
		What: "Start of `agent -dev`, against Temporal", Value: times.Ratio, Unit: "× Temporal's time", AtMost: new(1.0),
		Detail: fmt.Sprintf("%s; Temporal %s, in memory and without its UI", lab.Millis(times.A), lab.Millis(times.B)),
	})
}
