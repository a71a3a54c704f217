package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/rpc/certs"
)

func (a *app) aclCommand() *cobra.Command {
	return noun("acl", "Make, list and revoke tokens", a.aclBootstrap(), a.aclCreate(), a.aclList(), a.aclSelf(), a.aclRevoke())
}

// printSecret puts the secret alone on standard output, for a script to keep.
func (a *app) printSecret(out *printer, token *api.Token) error {
	return out.print(token, []string{token.Name}, func() []string {
		a.notef("this is the token %s (%s), for WEIR_TOKEN; it is not shown again", token.Name, render.Rights(token.Rights))
		return []string{token.Secret}
	})
}

func refuseNameFormat(out *printer) error {
	if out.format == formatName {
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
		Args:    arguments(0, 0),
	}
	out := a.printer(cmd)
	keyFile := cmd.Flags().String("gossip-key", "", "prove the right with the servers' key `FILE`; this also replaces a first token that was lost")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var options api.BootstrapOptions
		if *keyFile != "" {
			options.GossipKey, err = certs.ReadGossipKey(*keyFile)
			if err != nil {
				return err
			}
		}
		token, err := a.client.BootstrapToken(cmd.Context(), options)
		if err != nil {
			return err
		}
		return a.printSecret(out, token)
	}
	return a.clusterWide(checked(cmd, func() error { return refuseNameFormat(out) }))
}

func (a *app) aclCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token, and print its secret",
		Long: `Make a token, and print its secret. Each right includes those before it, and the namespace * stands for all.
  metrics  the agents' metrics, and nothing else; it is always on *
  read     workflows, logs, ConfigMaps, locks, and the names of Secrets
  submit   run workflows and act on them, which is running code with the namespace's Secrets
  admin    change and delete templates, CronWorkflows, ConfigMaps, Secrets, claims and limits;
           on * also nodes, servers, backups and tokens`,
		Example: "  weir acl create ci --submit builds --read '*' --ttl 720h\n  weir acl create prometheus --metrics",
		Args:    arguments(1, 1),
	}
	out, flags := a.printer(cmd), cmd.Flags()
	metrics := flags.Bool("metrics", false, "give the right to read the agents' metrics")
	order := []api.Right{api.RightRead, api.RightSubmit, api.RightAdmin}
	namespaces := mapped(order, func(right api.Right) *[]string {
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
			return usagef("a token needs rights: give --read, --submit or --admin a namespace, or give --metrics")
		}
		token, err := a.client.CreateToken(cmd.Context(), args[0], rights, api.TokenOptions{TTL: *ttl})
		if err != nil {
			return err
		}
		return a.printSecret(out, token)
	}
	return a.clusterWide(checked(cmd, func() error { return refuseNameFormat(out) }))
}

func (a *app) aclList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the tokens, without their secrets", Args: arguments(0, 0)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tokens, err := collect(api.All(func(page api.Page) ([]api.Token, api.Meta, error) {
			return a.client.Tokens(cmd.Context(), api.ListOptions{Page: page})
		}))
		if err != nil {
			return err
		}
		return out.print(tokens, mapped(tokens, func(t api.Token) string { return t.Name }), func() []string { return a.stdout.page().Tokens(tokens, time.Now()) })
	}
	return a.clusterWide(cmd)
}

func (a *app) aclSelf() *cobra.Command {
	cmd := &cobra.Command{Use: "self", Short: "Show the rights of the token in WEIR_TOKEN", Args: arguments(0, 0)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		token, err := a.client.OwnToken(cmd.Context())
		if err != nil {
			return err
		}
		return out.print(token, []string{token.Name}, func() []string { return a.stdout.page().Tokens([]api.Token{*token}, time.Now()) })
	}
	return a.clusterWide(cmd)
}

func (a *app) aclRevoke() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME...", Short: "Remove tokens; their workflows run on", Args: arguments(1, unlimited)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return each(a, cmd, names, func(name string) error {
			token, err := a.client.RevokeToken(cmd.Context(), name, api.WriteOptions{})
			if err != nil {
				return err
			}
			return out.printOne(token, name, "token "+name+" revoked")
		})
	}
	return a.clusterWide(cmd)
}
