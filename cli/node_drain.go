package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/watch"
)

// drainPollInterval spaces out the reads of the list of nodes, which every task of the cluster changes.
const drainPollInterval = 200 * time.Millisecond

func (a *app) nodeDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Give a node no more work, and move its files to another",
		Long: `Give a node no more work, until --undo. A restart of its agent does not end the drain.
Its tasks run to their ends, or until the deadline, when they end as Error and rerun under their retryStrategy.
Its logs, artifacts and claims then move to another node. If there is none, they stay, and the command says so.
It fails if there are other nodes but the move does not succeed.`,
		Example: "  weir node drain gpu-3 --deadline 1h --wait\n  weir node drain gpu-3 --to gpu-4 --wait\n  weir node drain gpu-3 --no-move --wait\n  weir node drain gpu-3 --undo",
		Args:    command.Arguments(1, 1),
	}
	out, flags := a.AddOutput(cmd), cmd.Flags()
	var options api.DrainOptions
	deadline := flags.Duration("deadline", 0, "stop the tasks that still run after this `DURATION`; 0s stops them now (default never)")
	flags.StringVar(&options.To, "to", "", "move its logs, artifacts and claims to this `NODE` (default the one most like it)")
	flags.BoolVar(&options.NoMove, "no-move", false, "leave its logs, artifacts and claims on it, as for a reboot")
	undo, wait := flags.Bool("undo", false, "let the node have work again"), flags.BoolP("wait", "w", false, "return once it has no tasks, and its files have moved")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *undo {
			node, err := a.Client.UndrainNode(cmd.Context(), args[0], api.WriteOptions{})
			if err != nil {
				return err
			}
			return out.PrintOne(node, node.Name, "node "+node.Name+" is no longer drained")
		}
		if flags.Changed("deadline") {
			options.Deadline = deadline
		}
		node, err := a.Client.DrainNode(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		for _, warning := range node.Warnings {
			a.Warnf("%s", warning)
		}
		if *wait {
			if node, err = a.awaitDrained(cmd.Context(), node); err != nil {
				return err
			}
		}
		if node.Move != nil && node.Move.Status == api.MoveFailed {
			return errors.New(describeDrain(node))
		}
		return out.PrintOne(node, node.Name, describeDrain(node))
	}
	return a.clusterWide(command.WithCheck(cmd, func() error {
		switch {
		case *undo && (*wait || flags.Changed("deadline")):
			return errors.New("--undo goes with neither --wait nor --deadline")
		case *undo && (options.NoMove || options.To != ""):
			return errors.New("--undo goes with neither --to nor --no-move")
		case options.NoMove && options.To != "":
			return errors.New("--to names where the files move, so it does not go with --no-move")
		}
		return nil
	}))
}

func describeDrain(node *api.Node) string {
	state := "is drained"
	if node.Tasks > 0 {
		state = "is draining, and still has " + render.Count(node.Tasks, "task")
	} else if !drainIsOver(node) || (node.Move != nil && node.Move.Status == api.MoveFailed) {
		state = "has no tasks"
	}
	return fmt.Sprintf("node %s %s; its logs, artifacts and claims %s", node.Name, state, render.Move(node.Move))
}

// drainIsOver reports whether there is nothing more to wait for. A node that is away removes its copies when it is back.
func drainIsOver(node *api.Node) bool {
	if node.Tasks > 0 || node.Move == nil {
		return node.Tasks == 0
	}
	if node.Move.Status == api.MoveFreeing {
		return node.Status != api.NodeReady
	}
	return node.Move.Status != api.MoveWaiting && node.Move.Status != api.MoveCopying
}

// awaitDrained returns the node once its drain is over, and meanwhile says how the move of its files goes.
func (a *app) awaitDrained(ctx context.Context, node *api.Node) (*api.Node, error) {
	if drainIsOver(node) {
		return node, nil
	}
	if node.Tasks > 0 {
		a.Notef("waiting for %s on %s", render.Count(node.Tasks, "task"), node.Name)
	}
	options := watch.ThroughOutages(a.Note)
	options.MinInterval = drainPollInterval
	var said api.Move
	for update, err := range api.Watch(ctx, a.nodes, options) {
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(update.Value, func(n api.Node) bool { return n.ID == node.ID })
		if at < 0 || !update.Value[at].Draining {
			return nil, fmt.Errorf("the drain of node %s was undone, or the node purged", node.Name)
		}
		node = &update.Value[at]
		if drainIsOver(node) {
			break
		}
		if move := node.Move; move != nil && *move != said && (move.Status == api.MoveCopying || move.Problem != "") {
			said = *move
			a.Notef("the logs, artifacts and claims of %s %s", node.Name, render.Move(move))
		}
	}
	return node, nil
}
