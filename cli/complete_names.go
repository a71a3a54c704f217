package cli

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

const (
	// completionPatience is how long a silent agent may hold up the shell.
	completionPatience = 2 * time.Second
	mostCompletions    = 200
)

// anyServer answers even while there is no leader.
var anyServer = api.Query{Stale: true}

// prompt is a command line whose last word is to be completed.
type prompt struct {
	client *api.Client
	cmd    *cobra.Command
	args   []string
	typed  string
}

// names yields names with a few words on each. They need not begin with what was typed. A failure just ends them.
type names func(context.Context, prompt) iter.Seq2[string, string]

// asking completes from the cluster.
func (a *app) asking(source names) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []string, directive cobra.ShellCompDirective) {
		directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		config := a.config
		config.RetryFor = -1
		if flag := cmd.Flags().Lookup("namespace"); flag != nil {
			config.Namespace = cmp.Or(flag.Value.String(), config.Namespace)
		}
		client, err := api.New(config)
		if err != nil {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		seen := map[string]bool{"": true}
		if _, repeats := placeholders(cmd); repeats {
			for _, given := range args {
				seen[given] = true
			}
		}
		for name, about := range source(ctx, prompt{client, cmd, args, typed}) {
			if seen[name] || !strings.HasPrefix(name, typed) || strings.ContainsFunc(name, unicode.IsControl) {
				continue
			}
			if len(offers) == mostCompletions {
				// Or the shell would fill in what the first ones have in common, and so hide the rest.
				if !seen[typed] {
					offers = append(offers, cobra.CompletionWithDesc(typed, "and more"))
				}
				break
			}
			seen[name], offers = true, append(offers, cobra.CompletionWithDesc(name, about))
		}
		return offers, directive
	}
}

// listed are the names in a paged list. describe returns no name for an item that does not suit the command.
func listed[T any](list func(*api.Client, context.Context, api.ListOptions) ([]T, api.Meta, error), describe func(prompt, T) (name, about string)) names {
	return func(ctx context.Context, p prompt) iter.Seq2[string, string] {
		return func(yield func(string, string) bool) {
			for item, err := range api.All(func(page api.Page) ([]T, api.Meta, error) {
				return list(p.client, ctx, api.ListOptions{Query: anyServer, Page: page})
			}) {
				if err != nil || !yield(describe(p, item)) {
					return
				}
			}
		}
	}
}

// namesIn returns the names of what a noun stands for, or nil.
func namesIn(noun string) names {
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

func objectNames(kind api.Kind) names {
	return listed(func(c *api.Client, ctx context.Context, options api.ListOptions) ([]api.Object, api.Meta, error) {
		return c.Objects(ctx, kind, options)
	}, func(_ prompt, o api.Object) (string, string) { return o.Metadata.Name, "" })
}

// lockName returns the longest end of a lock's name that begins as typed, since the commands take such an end too.
func lockName(p prompt, l api.Lock) (name, about string) {
	if l.Kind == "Mutex" || p.cmd.Name() == "delete" && l.Kind != "Database" {
		return "", ""
	}
	for name = l.Name; name != "" && !strings.HasPrefix(name, p.typed); {
		_, name, _ = strings.Cut(name, "/")
	}
	return name, ""
}

var nodeNames = listed((*api.Client).Nodes, func(_ prompt, n api.Node) (string, string) { return n.Name, n.Status })

var serverNames = listed(func(c *api.Client, ctx context.Context, _ api.ListOptions) ([]api.Server, api.Meta, error) {
	return c.Servers(ctx, api.ServerListOptions{})
}, func(_ prompt, s api.Server) (string, string) { return s.Name, s.Role })

// workflowNames are the newest workflows that the verb can act on. The server filters them, so one small page is enough.
func workflowNames(ctx context.Context, p prompt) iter.Seq2[string, string] {
	options := api.WorkflowListOptions{
		Query: anyServer, Page: api.Page{Limit: mostCompletions + len(p.args) + 1}, Prefix: p.typed, Archived: p.cmd.Parent().Name() == "archive",
	}
	switch p.cmd.Name() {
	case "stop", "terminate", "suspend", "resume", "set":
		options.Phases = unfinishedPhases
	case "retry":
		options.Phases = []api.Phase{api.Failed, api.Errored}
		if p.cmd.Flags().Changed("restart-successful") {
			options.Phases = finishedPhases
		}
	}
	return func(yield func(string, string) bool) {
		var workflows []api.WorkflowSummary
		if !strings.HasPrefix(p.typed, "@") {
			workflows, _, _ = p.client.Workflows(ctx, options)
		}
		for _, w := range workflows {
			if !yield(w.Name, string(w.Phase)) {
				return
			}
		}
		if p.cmd.Parent() == p.cmd.Root() && (p.typed != "" || len(workflows) > 0) {
			yield(api.Latest, "the newest workflow")
		}
	}
}

// stepNames are of the workflow that the line names. They come from its outline, which is bounded at any size.
func stepNames(ctx context.Context, p prompt) iter.Seq2[string, string] {
	return listed(func(c *api.Client, ctx context.Context, _ api.ListOptions) ([]api.Step, api.Meta, error) {
		return c.Outline(ctx, p.workflow(), api.OutlineOptions{Query: anyServer, Fold: mostCompletions})
	}, func(_ prompt, s api.Step) (string, string) {
		if s.Parent == 0 || s.Type == "StepGroup" {
			return "", ""
		}
		return s.DisplayName, string(s.Phase)
	})(ctx, p)
}

func artifactNames(ctx context.Context, p prompt) iter.Seq2[string, string] {
	return listed(func(c *api.Client, ctx context.Context, _ api.ListOptions) ([]api.StoredArtifact, api.Meta, error) {
		artifacts, _, err := c.Artifacts(ctx, p.workflow(), api.ArtifactListOptions{Query: anyServer})
		return artifacts, api.Meta{}, err // Later pages are more steps, with mostly the same names.
	}, func(_ prompt, a api.StoredArtifact) (string, string) { return a.Name, "" })(ctx, p)
}

// workflow is the first argument, or empty.
func (p prompt) workflow() string {
	if len(p.args) == 0 {
		return ""
	}
	return p.args[0]
}

// namespaceNames are those of the token's rights, of recent workflows and of templates. No list of namespaces exists.
func namespaceNames(ctx context.Context, p prompt) iter.Seq2[string, string] {
	all, found := p.client.InNamespace(api.AllNamespaces), []string{api.DefaultNamespace}
	if token, err := all.OwnToken(ctx); err == nil {
		for namespace := range token.Rights {
			found = append(found, namespace)
		}
	}
	workflows, _, _ := all.Workflows(ctx, api.WorkflowListOptions{Query: anyServer})
	templates, _, _ := all.Objects(ctx, api.KindTemplate, api.ListOptions{Query: anyServer})
	found = slices.Concat(found,
		mapped(workflows, func(w api.WorkflowSummary) string { return w.Namespace }),
		mapped(templates, func(o api.Object) string { return o.Metadata.Namespace }))
	slices.Sort(found)
	return func(yield func(string, string) bool) {
		for _, namespace := range found {
			if namespace != api.AllNamespaces && !yield(namespace, "") {
				return
			}
		}
	}
}
