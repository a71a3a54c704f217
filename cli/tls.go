package cli

import (
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/rpc/certs"
)

func (a *app) tlsCommand() *cobra.Command {
	return noun("tls", "Make a cluster's certificates and gossip key",
		a.tlsVerb("init", "Make a CA, the servers' and the clients' certificates, and the gossip key", certs.Init),
		a.tlsVerb("renew", "Issue new certificates from the same CA; they keep their hosts", certs.Renew))
}

func (a *app) tlsVerb(name, short string, issue func(dir string, order certs.Order) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " [FOLDER]", Short: short, Long: short + ".\nThe default folder is ./tls.",
		Example: "  weir tls " + name + " --host s1.example.com,s2.example.com,s3.example.com", Args: command.Arguments(0, 1),
	}
	var order certs.Order
	flags := cmd.Flags()
	flags.StringSliceVar(&order.ServerHosts, "host", nil, "a `NAME` or IP at which users reach a server's HTTP API, besides loopback (repeatable)")
	flags.StringSliceVar(&order.ClientHosts, "client-host", nil, "a `NAME` or IP at which users reach a client's HTTP API, besides loopback (repeatable)")
	days := flags.Uint16("days", 1825, "the certificates are valid for `N` days")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		dir := argumentOr(args, "tls")
		order.Validity = time.Duration(*days) * 24 * time.Hour
		if err := issue(dir, order); err != nil {
			return err
		}
		var f render.Fields
		f.Add(filepath.Join(dir, certs.ServerDir), "copy to each server, for -tls-dir")
		f.Add(filepath.Join(dir, certs.ClientDir), "copy to each client, for -tls-dir")
		f.Add(filepath.Join(dir, certs.CAFile), "give to users, for WEIR_CACERT")
		f.Add(filepath.Join(dir, certs.CAKeyFile), "keep off the cluster; only `weir tls renew` needs it")
		a.Stdout.Print(a.Stdout.Page().Fields(f)...)
		return nil
	}
	return cmd
}
