package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/agentcmd"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/local"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/internal/lists"
)

// imageNodesAtOnce is how many nodes a command asks at a time.
const imageNodesAtOnce = 16

// imageRun is one run of a command of `weir image`, with what its nodes have answered so far.
type imageRun struct {
	cmd   *cobra.Command
	nodes []api.Node
	// answers has an entry for each node, whose Node is empty until that has answered.
	answers  []render.NodeImages
	failures []error
}

// onImageNodes makes cmd do some work on the nodes that its flags choose, and print their answers. One node's failure does not stop the others.
func (a *app) onImageNodes(cmd *cobra.Command, draw func(render.Style, []render.NodeImages) []string, work func(run *imageRun, args []string) error) {
	out := a.AddOutput(cmd)
	names := cmd.Flags().StringSlice("node", nil, "act on this `NODE` (repeatable; default every connected one with the oci driver)")
	isLocal := cmd.Flags().Bool("local", false, `act on the cache that "weir run" and "weir agent -dev" use on this machine, which needs no agent`)
	var settings client.ImageConfig
	agentcmd.AddCacheFlags(cmd.Flags(), &settings, "with --local, ")
	if cmd.Name() == "pull" {
		agentcmd.AddRegistryFlags(cmd.Flags(), &settings, "with --local, ")
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *isLocal && (cmd.Flags().Changed("node") || cmd.Flags().Changed("secret")):
			return command.Usagef("--local uses no cluster, so it has no nodes and no Secrets")
		case cmd.Flags().Changed("node") && len(*names) == 0:
			return command.Usagef("--node is empty")
		case !*isLocal && !settings.IsDefault():
			return command.Usagef("the flags for the cache and for registries go with --local; a node gets its own from `weir agent`")
		case *isLocal:
			stop, err := local.ServeImages(cmd.Context(), a.Env, settings)
			if err != nil {
				return err
			}
			defer stop()
		}
		nodes, err := a.imageNodes(cmd.Context(), *names)
		if errors.Is(err, syscall.ECONNREFUSED) {
			a.Errorf("%v", err)
			a.Stderr.Print(fmt.Sprintf("For the images of `weir run`, which needs no agent, use `%s --local`. Otherwise point WEIR_ADDR at an agent.", cmd.CommandPath()))
			return command.ExitError(command.ExitUnknown)
		} else if err != nil {
			return err
		}
		run := &imageRun{cmd: cmd, nodes: nodes, answers: make([]render.NodeImages, len(nodes))}
		if err := work(run, args); err != nil {
			return err
		}
		if err := a.reportImages(run, out, draw); err != nil {
			return err
		}
		if *isLocal && cmd.Name() == "load" {
			a.Note("where Docker or Podman answers, `weir run` and `weir agent -dev` use these images only with `-driver oci`")
		}
		return nil
	}
}

// imageNodes returns the named nodes, or else the connected ones that keep images.
func (a *app) imageNodes(ctx context.Context, names []string) (chosen []api.Node, _ error) {
	nodes, _, err := a.nodes(ctx, api.Query{})
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		node, err := pickNode(nodes, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(chosen, func(n api.Node) bool { return n.ID == node.ID }) {
			chosen = append(chosen, node)
		}
	}
	if len(names) > 0 {
		return chosen, nil
	}
	var away []string
	for _, node := range nodes {
		if len(node.Abilities) == 0 && slices.Contains(node.Drivers, "oci") {
			return nil, fmt.Errorf("the servers that %s has registered with are of the first release, which cannot reach a node's images: upgrade them", node.Name)
		}
		if !slices.Contains(node.Abilities, api.AbilityImageCache) {
			continue
		}
		if node.Status == api.NodeReady || node.Status == api.NodeSettling {
			chosen = append(chosen, node)
		} else {
			away = append(away, node.Name)
		}
	}
	if len(away) > 0 {
		const maxNamed = 5
		named := strings.Join(away[:min(len(away), maxNamed)], ", ")
		if len(away) > maxNamed {
			named += fmt.Sprintf(" and %d more", len(away)-maxNamed)
		}
		a.Warnf("leaving out the nodes that are away: %s", named)
	}
	if len(chosen) == 0 {
		return nil, errors.New("no connected node has the oci driver, as `weir node status` shows. The images of the docker driver are its engine's, so use that engine's own commands")
	}
	return chosen, nil
}

// each asks every node, and adds the answers to those that they have given before.
func (r *imageRun) each(ask func(context.Context, api.Node) (*api.NodeImages, error)) {
	failures := make([]error, len(r.nodes))
	var asking errgroup.Group
	asking.SetLimit(imageNodesAtOnce)
	for i, node := range r.nodes {
		asking.Go(func() error {
			answer, err := ask(r.cmd.Context(), node)
			if err != nil {
				failures[i] = err
				return nil
			}
			answer.Images = slices.Insert(answer.Images, 0, r.answers[i].Images...)
			r.answers[i] = render.NodeImages{Node: node.Name, NodeID: node.ID, NodeImages: *answer}
			return nil
		})
	}
	_ = asking.Wait() // The errors are in failures.
	for i, err := range failures {
		if code := api.CodeOf(err); code == api.CodeForbidden || code == api.CodeUnauthorized {
			r.failures = []error{err} // It is the same for every node.
		} else if err != nil {
			r.failures = append(r.failures, fmt.Errorf("%s: %w", r.nodes[i].Name, err))
		}
	}
}

// reportImages prints the answers, and then the failures.
func (a *app) reportImages(run *imageRun, out *command.Printer, draw func(render.Style, []render.NodeImages) []string) (err error) {
	answers := slices.DeleteFunc(run.answers, func(answer render.NodeImages) bool { return answer.Node == "" })
	var names []string
	for _, answer := range answers {
		names = append(names, lists.Map(answer.Images, func(image api.Image) string { return image.Name })...)
	}
	slices.Sort(names)
	if len(answers) > 0 {
		err = out.Print(answers, slices.Compact(names), func() []string { return draw(a.Stdout.Page(), answers) })
	}
	worst := command.ExitDone
	for _, failure := range run.failures {
		worst = max(worst, a.Report(run.cmd, failure))
	}
	if worst != command.ExitDone {
		err = cmp.Or[error](err, command.ExitError(worst))
	}
	return err
}
