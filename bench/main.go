// Bench measures the built binary against make and bubblewrap, and against runc, Docker, Temporal and Nomad, in one run.
// Start with the list workloads. The package lab has what they share, and docs/reference/performance.md has the results.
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
	"slices"
	"syscall"
	"time"

	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/bench/report"
)

// workload is one benchmark, which reports one or more figures.
type workload struct {
	name string
	run  func(*lab.Lab)
	// peer is set if it needs other programs, and so runs only with -peers.
	peer bool
}

// workloads are listed in the order in which their results appear.
var workloads = []workload{
	{name: "chain", run: chain},
	{name: "replicated-chain", run: replicatedChain},
	{name: "fan-out", run: fanOut},
	{name: "isolated-fan-out", run: isolatedFanOut},
	{name: "oci", run: ociTasks},
	{name: "many", run: many},
	{name: "growth-fan-out", run: growth("a fan-out", lab.FanOut)},
	{name: "growth-chain", run: growth("a chain", lab.Chain)},
	{name: "growth-layers", run: growth("a layered DAG", lab.Layers)},
	{name: "growth-queue", run: growth("a queue on one semaphore", lab.Queue)},
	{name: "scheduler", run: schedulerAlone},
	{name: "million", run: million},
	{name: "history", run: history},
	{name: "failover", run: failover},
	{name: "retry", run: retry},
	{name: "wake", run: wake},
	{name: "parked", run: parked},
	{name: "idle", run: idle},
	{name: "durability", run: durability},
	{name: "runc", run: runcTasks, peer: true},
	{name: "docker", run: dockerTasks, peer: true},
	{name: "pull", run: coldPull, peer: true},
	{name: "temporal", run: temporalTasks, peer: true},
	{name: "temporal-start", run: startAgainstTemporal, peer: true},
	{name: "nomad", run: nomadTasks, peer: true},
	{name: "nomad-wake", run: wakeAgainstNomad, peer: true},
}

// workloadTimeout bounds each workload, so that one which hangs cannot load the machine for ever.
const workloadTimeout = 30 * time.Minute

// options are the command's flags.
type options struct {
	binary, only, results, page string
	engine, archive             string
	peers                       bool
	rounds, shrink              int
}

func main() {
	var o options
	flag.StringVar(&o.binary, "weir", "bin/weir", "the binary to measure")
	flag.StringVar(&o.only, "only", ".*", "run the workloads whose whole name matches this `regexp`")
	flag.BoolVar(&o.peers, "peers", false, "also measure runc, Docker, Temporal and Nomad, where they are installed")
	flag.StringVar(&o.engine, "engine", os.Getenv("WEIR_TEST_DOCKER_HOST"), "with -peers, the `address` of a container engine to measure")
	flag.StringVar(&o.archive, "image", "", "with -peers, time a cold pull of the image in this `file` from docker save")
	flag.IntVar(&o.rounds, "rounds", 5, "how often to repeat each short measurement")
	flag.IntVar(&o.shrink, "shrink", 1, "divide the sizes by this, to try the benchmark itself; such figures are not kept")
	flag.StringVar(&o.results, "results", "bin/bench.json", "keep each workload's latest figures in this `file`")
	flag.StringVar(&o.page, "write", "", "measure nothing, and put the kept figures and their chart into this `page`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run runs the chosen workloads. It goes on after one fails, and saves the figures of each that succeeds.
func run(ctx context.Context, o options) error {
	wanted, badPattern := regexp.Compile("^(" + o.only + ")$")
	binary, badPath := filepath.Abs(o.binary)
	results, err := report.Load(o.results)
	err = cmp.Or(badPattern, badPath, err)
	switch {
	case err != nil:
		return err
	case o.rounds < 1 || o.shrink < 1 || flag.NArg() > 0:
		return errors.New("-rounds and -shrink start at 1, and there are no arguments")
	case o.page != "":
		return publish(results, o.page)
	}
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !wanted.MatchString(w.name) || w.peer && !o.peers })
	if len(chosen) == 0 {
		return fmt.Errorf("no workload matches %q; docs/reference/performance.md names them", o.only)
	}
	for _, w := range chosen {
		bounded, cancel := context.WithTimeout(ctx, workloadTimeout)
		figures, failure := (&lab.Lab{Ctx: bounded, Binary: binary, Engine: o.engine, Archive: o.archive, Rounds: o.rounds, Shrink: o.shrink}).Run(w.run)
		cancel()
		for _, f := range figures {
			fmt.Println(formatFigure(f))
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", w.name, failure))
		} else if o.shrink == 1 && len(figures) > 0 {
			results[w.name] = figures
			err = errors.Join(err, results.Save(o.results))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return err
}

// publish writes the saved figures into the page. It refuses if a workload has none, since the page would lose that workload's rows.
func publish(results report.Results, page string) error {
	var figures []lab.Figure
	for _, w := range workloads {
		if len(results[w.name]) == 0 {
			return fmt.Errorf("the workload %s has no figures yet; run `make bench-peers ONLY=%[1]s`", w.name)
		}
		figures = append(figures, results[w.name]...)
	}
	return report.Write(page, figures)
}

// formatFigure returns a figure as the terminal shows it.
func formatFigure(f lab.Figure) string {
	verdict, text := "", f.Title()+": "+f.Result()
	if f.Target() != "" {
		verdict = "met"
		text += ", " + f.Target()
	}
	if !f.Met() {
		verdict = "MISSED"
	}
	if f.Detail != "" {
		text += "\n         " + f.Detail
	}
	return fmt.Sprintf("%-7s%s", verdict, text)
}
