// Temporal is the benchmark's worker for Temporal. It runs one workload against a server, and prints the seconds that it took.
// It is a module of its own so that Weir does not depend on Temporal's SDK.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"
)

const queue, pollers = "bench", 16

// shape describes a workflow, which runs its stages in turn, and in each stage Width tasks at once.
type shape struct{ Stages, Width int }

var succeeded atomic.Int64

func task(ctx context.Context) error {
	err := exec.CommandContext(ctx, "/bin/true").Run()
	if err == nil {
		succeeded.Add(1)
	}
	return err
}

func stages(ctx workflow.Context, s shape) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}})
	for range s.Stages {
		tasks := make([]workflow.Future, s.Width)
		for i := range tasks {
			tasks[i] = workflow.ExecuteActivity(ctx, task)
		}
		for _, t := range tasks {
			if err := t.Get(ctx, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func run(c client.Client, s shape) error {
	ctx := context.Background()
	started, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue}, stages, s)
	if err != nil {
		return err
	}
	return started.Get(ctx, nil)
}

func measure(address string, s shape, workflows, submitters int) error {
	c, err := client.Dial(client.Options{HostPort: address, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer c.Close()
	w := worker.New(c, queue, worker.Options{MaxConcurrentActivityTaskPollers: pollers, MaxConcurrentWorkflowTaskPollers: pollers})
	w.RegisterWorkflow(stages)
	w.RegisterActivity(task)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	// Weir is warmed up with one task too.
	if err := run(c, shape{1, 1}); err != nil {
		return err
	}
	succeeded.Store(0)

	var group errgroup.Group
	group.SetLimit(submitters)
	begun := time.Now()
	for range workflows {
		group.Go(func() error { return run(c, s) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if got, want := int(succeeded.Load()), workflows*s.Stages*s.Width; got != want {
		return fmt.Errorf("%d tasks have run, not %d", got, want)
	}
	fmt.Println(time.Since(begun).Seconds())
	return nil
}

func main() {
	address := flag.String("address", "", "the server's `host:port`")
	depth := flag.Int("stages", 1, "stages of each workflow")
	width := flag.Int("width", 1, "tasks of each stage")
	workflows := flag.Int("workflows", 1, "how many workflows to run")
	submitters := flag.Int("submitters", 1, "how many of them at a time")
	flag.Parse()
	if err := measure(*address, shape{*depth, *width}, *workflows, *submitters); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
