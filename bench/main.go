// Bench measures the built binary against make, and against its peers, in one run. docs/performance.md has the results.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/weirflow/weir/bench/lab"
)

// workload measures something, and reports figures.
type workload struct {
	name string
	run  func(*lab.Lab)
	// peer is set if it needs other programs, and so runs only with -peers.
	peer bool
}

// workloads are in the order of the results.
var workloads = []workload{
	{name: "chain", run: chain},
	{name: "replicated-chain", run: replicatedChain},
	{name: "fan-out", run: fanOut},
	{name: "isolated-fan-out", run: isolatedFanOut},
	{name: "many", run: many},
	{name: "retry", run: retry},
	{name: "wake", run: wake},
	{name: "parked", run: parked},
	{name: "idle", run: idle},
	{name: "durability", run: durability},
	{name: "temporal", run: temporalTasks, peer: true},
	{name: "temporal-start", run: readyAgainstTemporal, peer: true},
	{name: "nomad", run: nomadTasks, peer: true},
	{name: "nomad-wake", run: wakeAgainstNomad, peer: true},
}

// patience bounds each workload, so that no load goes on for ever.
const patience = 20 * time.Minute

func main() {
	binary := flag.String("weir", "bin/weir", "the binary to measure")
	only := flag.String("only", ".*", "run the workloads whose whole name matches this `regexp`")
	peers := flag.Bool("peers", false, "also measure Temporal and Nomad, where they are installed")
	rounds := flag.Int("rounds", 5, "how often to repeat each short measurement")
	shrink := flag.Int("shrink", 1, "divide the sizes by this, to try the benchmark itself")
	flag.Parse()
	wanted, err := regexp.Compile("^(" + *only + ")$")
	if err == nil {
		*binary, err = filepath.Abs(*binary)
	}
	if err != nil || *rounds < 1 || *shrink < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "bench: wrong usage:", cmp.Or(err, errors.New("counts start at 1, and there are no arguments")))
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	failed := false
	for _, w := range workloads {
		if !wanted.MatchString(w.name) || w.peer && !*peers || ctx.Err() != nil {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, patience)
		figures, err := (&lab.Lab{Ctx: bounded, Binary: *binary, Rounds: *rounds, Shrink: *shrink}).Run(w.run)
		cancel()
		for _, f := range figures {
			fmt.Println(line(f))
		}
		if err != nil {
			failed = true
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", w.name, err)
		}
	}
	if stop(); failed {
		os.Exit(1)
	}
}

func line(f lab.Figure) string {
	verdict := ""
	if f.Target() != "" {
		verdict = map[bool]string{true: "met", false: "MISSED"}[f.Met()]
	}
	if f.Simulated {
		f.What += " (simulated nodes)"
	}
	return fmt.Sprintf("%-7s%s: %s %s  %s  %s", verdict, f.What, lab.Number(f.Value), f.Unit, f.Target(), f.Detail)
}
