package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) configMapCommand() *cobra.Command {
	return noun("configmap", "List, show and delete ConfigMaps", a.configMapList(), a.configMapGet(), a.configMapDelete())
}

func (a *app) configMapList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List ConfigMaps", Args: arguments(0, 0)}
	out, all := a.printer(cmd), cmd.Flags().BoolP("all-namespaces", "A", false, "list every namespace")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return listing[api.ConfigMap]{
			things: "ConfigMaps",
			read: func(client *api.Client, page api.Page) ([]api.ConfigMap, api.Meta, error) {
				return client.ConfigMaps(cmd.Context(), api.ListOptions{Page: page})
			},
			name: func(m api.ConfigMap) string { return m.Metadata.Name },
			draw: func(list []api.ConfigMap) []string { return a.stdout.page().ConfigMaps(list, *all) },
		}.print(a, out, *all)
	}
	return a.remote(cmd)
}

func (a *app) configMapGet() *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME", Short: "Show a ConfigMap", Args: arguments(1, 1)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		m, _, err := a.client.ConfigMap(cmd.Context(), args[0], api.Query{})
		if err != nil {
			return err
		}
		return out.print(m, []string{m.Metadata.Name}, func() []string { return a.stdout.page().ConfigMap(m) })
	}
	return a.remote(cmd)
}

func (a *app) configMapDelete() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Remove ConfigMaps", Args: arguments(1, unlimited)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return each(a, cmd, names, func(name string) error {
			m, err := a.client.DeleteConfigMap(cmd.Context(), name, api.WriteOptions{})
			if err != nil {
				return err
			}
			return out.printOne(m, name, "configmap "+name+" deleted")
		})
	}
	return a.remote(cmd)
}
