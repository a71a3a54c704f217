package complete

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/internal/lists"
)

const (
	// timeout is how long a silent agent may hold up the shell.
	timeout        = 2 * time.Second
	maxCompletions = 200
)

// anyServer is a query that is answered even while there is no leader.
var anyServer = api.Query{Stale: true}

// prompt is a command line whose last word is to be completed.
type prompt struct {
	client *api.Client
	cmd    *cobra.Command
	args   []string
	typed  string
}

// nameSource yields names from the cluster, each with a few words about it, until yield returns false.
// They need not begin with what was typed. After a failure there are simply no more.
type nameSource func(ctx context.Context, p prompt, yield func(name, about string) bool)

// fromCluster completes with names from the cluster.
func fromCluster(env *command.Env, source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []string, directive cobra.ShellCompDirective) {
		directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		config := env.Config
		config.RetryFor = -1
		if flag := cmd.Flags().Lookup("namespace"); flag != nil {
			config.Namespace = cmp.Or(flag.Value.String(), config.Namespace)
		}
		client, err := api.New(config)
		if err != nil {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		seen := map[string]bool{"": true}
		if _, repeats := Placeholders(cmd); repeats {
			for _, given := range args {
				seen[given] = true
			}
		}
		source(ctx, prompt{client, cmd, args, typed}, func(name, about string) bool {
			if seen[name] || !strings.HasPrefix(name, typed) || strings.ContainsFunc(name, unicode.IsControl) {
				return true
			}
			if len(offers) == maxCompletions {
				// Offer what was typed too, or the shell would fill in what the first names have in common, and so hide the rest.
				if !seen[typed] {
					offers = append(offers, cobra.CompletionWithDesc(typed, "and more"))
				}
				return false
			}
			seen[name] = true
			offers = append(offers, cobra.CompletionWithDesc(name, about))
			return true
		})
		return offers, directive
	}
}

// listed yields the names in a paged list. describe returns no name for an item that does not suit the command.
func listed[T any](list func(*api.Client, context.Context, api.ListOptions) ([]T, api.Meta, error), describe func(prompt, T) (name, about string)) nameSource {
	return func(ctx context.Context, p prompt, yield func(name, about string) bool) {
		for item, err := range api.All(func(page api.Page) ([]T, api.Meta, error) {
			return list(p.client, ctx, api.ListOptions{Query: anyServer, Page: page})
		}) {
			if err != nil || !yield(describe(p, item)) {
				return
			}
		}
	}
}

// namesIn returns the names of the objects that a command such as "secret" is about, or nil.
func namesIn(noun string) nameSource {
	switch kind := api.Kind(noun); kind {
	case api.KindTemplate, api.KindClusterTemplate, api.KindCron, api.KindClaim:
		return objectNames(kind)
	case "configmap":
		return listed((*api.Client).ConfigMaps, func(_ prompt, m api.ConfigMap) (string, string) { return m.Metadata.Name, "" })
	case "secret":
		return listed((*api.Client).Secrets, func(_ prompt, s api.Secret) (string, string) { return s.Metadata.Name, "" })
	case "acl":
		return listed((*api.Client).Tokens, func(_ prompt, t api.Token) (string, string) { return t.Name, "" })
	case "lock":
		return listed((*api.Client).Locks, lockName)
	}
	return nil
}

func objectNames(kind api.Kind) nameSource {
	return listed(func(c *api.Client, ctx context.Context, options api.ListOptions) ([]api.Object, api.Meta, error) {
		return c.Objects(ctx, kind, options)
	}, func(_ prompt, o api.Object) (string, string) { return o.Metadata.Name, "" })
}

// lockName returns the longest suffix of a lock's name that begins as typed, since the commands take such a suffix too.
func lockName(p prompt, l api.Lock) (name, about string) {
	if l.Kind == "Mutex" || p.cmd.Name() == "delete" && l.Kind != "Database" {
		return "", ""
	}
	for name = l.Name; name != "" && !strings.HasPrefix(name, p.typed); {
		_, name, _ = strings.Cut(name, "/")
	}
	return name, ""
}

var artifactKeys = listed((*api.Client).KeyedArtifacts, func(_ prompt, a api.KeyedArtifact) (string, string) { return a.Key, "" })

var nodeNames = listed((*api.Client).Nodes, func(_ prompt, n api.Node) (string, string) { return n.Name, n.Status })

var serverNames = listed(func(c *api.Client, ctx context.Context, _ api.ListOptions) ([]api.Server, api.Meta, error) {
	return c.Servers(ctx, api.ServerListOptions{})
}, func(_ prompt, s api.Server) (string, string) { return s.Name, s.Role })

// workflowNames yields the newest workflows that the command can act on. The server filters them, so one small page of each list is enough.
func workflowNames(ctx context.Context, p prompt, yield func(name, about string) bool) {
	options := api.WorkflowListOptions{Query: anyServer, Page: api.Page{Limit: maxCompletions + len(p.args) + 1}, Prefix: p.typed}
	switch p.cmd.Name() {
	case "stop", "terminate", "suspend", "resume", "set":
		options.Phases = command.UnfinishedPhases
	case "retry":
		options.Phases = []api.Phase{api.Failed, api.Errored}
		if p.cmd.Flags().Changed("restart-successful") {
			options.Phases = command.FinishedPhases
		}
	}
	found := 0
	for _, options.Archived = range p.places() {
		var workflows []api.WorkflowSummary
		if !strings.HasPrefix(p.typed, "@") {
			workflows, _, _ = p.client.Workflows(ctx, options)
		}
		found += len(workflows)
		for _, w := range workflows {
			about := string(w.Phase)
			if options.Archived {
				about += ", archived"
			}
			if !yield(w.Name, about) {
				return
			}
		}
	}
	if p.cmd.Parent() == p.cmd.Root() && p.cmd.Name() != "list" && (p.typed != "" || found > 0) {
		yield(api.Latest, "the newest workflow")
	}
}

// places says where the command looks for a workflow, in order. True stands for the archive.
func (p prompt) places() []bool {
	switch {
	case p.cmd.Parent().Name() == "archive":
		return []bool{true}
	case slices.Contains([]string{"list", "delete", "stop", "terminate", "suspend", "resume", "set"}, p.cmd.Name()):
		return []bool{false}
	}
	return []bool{false, true}
}

// partsOf returns what read finds of the workflow in the first argument, wherever that is.
func partsOf[Part any](p prompt, read func(archived bool) ([]Part, api.Meta, error)) []Part {
	for _, archived := range p.places() {
		if parts, _, err := read(archived); api.CodeOf(err) != api.CodeNotFound {
			return parts
		}
	}
	return nil
}

// stepNames yields the steps of the workflow in the first argument. They come from its outline, which is short however large it is.
func stepNames(ctx context.Context, p prompt, yield func(name, about string) bool) {
	steps := partsOf(p, func(archived bool) ([]api.Step, api.Meta, error) {
		return p.client.Outline(ctx, p.workflow(), api.OutlineOptions{Query: anyServer, Fold: maxCompletions, Archived: archived})
	})
	for _, s := range steps {
		if s.Parent != 0 && s.Type != "StepGroup" && !yield(s.DisplayName, string(s.Phase)) {
			return
		}
	}
}

// artifactNames reads only one page, since later ones have further steps with mostly the same names.
func artifactNames(ctx context.Context, p prompt, yield func(name, about string) bool) {
	artifacts := partsOf(p, func(archived bool) ([]api.StoredArtifact, api.Meta, error) {
		return p.client.Artifacts(ctx, p.workflow(), api.ArtifactListOptions{Query: anyServer, Archived: archived})
	})
	for _, a := range artifacts {
		if !yield(a.Name, "") {
			return
		}
	}
}

// workflow returns the first argument, or "".
func (p prompt) workflow() string {
	if len(p.args) == 0 {
		return ""
	}
	return p.args[0]
}

// namespaceNames yields the namespaces of the token's rights, of recent workflows and of templates, since the cluster keeps no list of them.
func namespaceNames(ctx context.Context, p prompt, yield func(name, about string) bool) {
	all := p.client.InNamespace(api.AllNamespaces)
	found := []string{api.DefaultNamespace}
	if token, err := all.OwnToken(ctx); err == nil {
		for namespace := range token.Rights {
			found = append(found, namespace)
		}
	}
	workflows, _, _ := all.Workflows(ctx, api.WorkflowListOptions{Query: anyServer})
	templates, _, _ := all.Objects(ctx, api.KindTemplate, api.ListOptions{Query: anyServer})
	found = slices.Concat(found,
		lists.Map(workflows, func(w api.WorkflowSummary) string { return w.Namespace }),
		lists.Map(templates, func(o api.Object) string { return o.Metadata.Namespace }))
	slices.Sort(found)
	for _, namespace := range found {
		if namespace != api.AllNamespaces && !yield(namespace, "") {
			return
		}
	}
}

// imageNames yields the images of one node after another, until the time is up.
func imageNames(ctx context.Context, p prompt, yield func(name, about string) bool) {
	if isLocal, _ := p.cmd.Flags().GetBool("local"); isLocal {
		return
	}
	chosen, _ := p.cmd.Flags().GetStringSlice("node")
	nodes, _, _ := p.client.Nodes(ctx, api.ListOptions{Query: anyServer})
	for _, node := range nodes {
		if !slices.Contains(node.Abilities, api.AbilityImageCache) || (len(chosen) > 0 && !slices.Contains(chosen, node.Name)) {
			continue
		}
		cache, err := p.client.Images(ctx, node.ID)
		if err != nil {
			continue
		}
		for _, image := range cache.Images {
			if !yield(image.Name, "") {
				return
			}
		}
	}
}
