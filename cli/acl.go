package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/certs"
)

func (a *app) aclCommand() *cobra.Command {
	return noun("acl", "Make, list and revoke tokens", a.aclBootstrap(), a.aclCreate(), a.aclList(), a.aclSelf(), a.aclRevoke())
}

// printSecret puts only the secret on standard output, so that a script can capture it.
func (a *app) printSecret(out *command.Printer, token *api.Token) error {
	return out.Print(token, []string{token.Name}, func() []string {
		a.Notef("this is the token %s (%s), for WEIR_TOKEN; it is not shown again", token.Name, render.Rights(token.Rights))
		return []string{token.Secret}
	})
}

func refuseNameFormat(out *command.Printer) error {
	if out.Format == command.FormatName {
		return errors.New("-o name would leave out the secret, which is shown only once")
	}
	return nil
}

func (a *app) aclBootstrap() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bootstrap",
		Short: "Make the first token, which has every right",
		Long: `Make the first token, and print its secret. From then on every request needs a token.
Run it as the agent's own user or as root, and with TLS on a server, against that server. Or give --gossip-key.`,
		Example: "  export WEIR_TOKEN=$(weir acl bootstrap --gossip-key tls/server/gossip.key)",
		Args:    command.Arguments(0, 0),
	}
	out := a.AddOutput(cmd)
	keyFile := cmd.Flags().String("gossip-key", "", "prove the right with the servers' key `FILE`; this also replaces a first token that was lost")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var options api.BootstrapOptions
		if *keyFile != "" {
			if options.GossipKey, err = certs.ReadGossipKey(*keyFile); err != nil {
				return err
			}
		}
		token, err := a.Client.BootstrapToken(cmd.Context(), options)
		if err != nil {
			return err
		}
		return a.printSecret(out, token)
	}
	return a.clusterWide(command.WithCheck(cmd, func() error { return refuseNameFormat(out) }))
}

func (a *app) aclCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token, and print its secret",
		Long: `Make a token, and print its secret. Each right includes those before it, and the namespace * stands for all.
  metrics  the agents' metrics, and nothing else; it is always on *
  read     workflows, logs, ConfigMaps, locks, and the names of Secrets
  submit   run workflows and act on them, which is running code with the namespace's Secrets
  admin    change and delete templates, CronWorkflows, ConfigMaps, Secrets, claims, keyed artifacts and limits;
           on * also nodes, servers, backups and tokens`,
		Example: "  weir acl create ci --submit builds --read '*' --ttl 720h\n  weir acl create prometheus --metrics",
		Args:    command.Arguments(1, 1),
	}
	out, flags := a.AddOutput(cmd), cmd.Flags()
	metrics := flags.Bool("metrics", false, "give the right to read the agents' metrics")
	// The weakest comes first, so that a namespace that is named twice gets the stronger right.
	order := []api.Right{api.RightRead, api.RightSubmit, api.RightAdmin}
	namespaces := lists.Map(order, func(right api.Right) *[]string {
		return flags.StringSlice(string(right), nil, "give "+string(right)+" rights in this `NAMESPACE` (repeatable)")
	})
	ttl := flags.Duration("ttl", 0, "let the token expire after this `DURATION` (default never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rights := map[string]api.Right{}
		if *metrics {
			rights[api.AllNamespaces] = api.RightMetrics
		}
		for i, right := range order {
			for _, namespace := range *namespaces[i] {
				rights[namespace] = right
			}
		}
		if len(rights) == 0 {
			return command.Usagef("a token needs rights: give --read, --submit or --admin a namespace, or give --metrics")
		}
		token, err := a.Client.CreateToken(cmd.Context(), args[0], rights, api.TokenOptions{TTL: *ttl})
		if err != nil {
			return err
		}
		return a.printSecret(out, token)
	}
	return a.clusterWide(command.WithCheck(cmd, func() error { return refuseNameFormat(out) }))
}

func (a *app) aclList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the tokens, without their secrets", Args: command.Arguments(0, 0)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tokens, err := command.AllPages(func(page api.Page) ([]api.Token, api.Meta, error) {
			return a.Client.Tokens(cmd.Context(), api.ListOptions{Page: page})
		})
		if err != nil {
			return err
		}
		return out.Print(tokens, lists.Map(tokens, func(t api.Token) string { return t.Name }), func() []string { return a.Stdout.Page().Tokens(tokens, time.Now()) })
	}
	return a.clusterWide(cmd)
}

func (a *app) aclSelf() *cobra.Command {
	cmd := &cobra.Command{Use: "self", Short: "Show the rights of the token in WEIR_TOKEN", Args: command.Arguments(0, 0)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		token, err := a.Client.OwnToken(cmd.Context())
		if err != nil {
			return err
		}
		return out.Print(token, []string{token.Name}, func() []string { return a.Stdout.Page().Tokens([]api.Token{*token}, time.Now()) })
	}
	return a.clusterWide(cmd)
}

func (a *app) aclRevoke() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME...", Short: "Remove tokens; their workflows run on"}
	return a.clusterWide(changeEach(a, cmd, (*api.Client).RevokeToken, "token %s revoked", nil))
}
