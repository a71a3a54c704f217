package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

func (a *app) configMapCommand() *cobra.Command {
	return objectKind[api.ConfigMap]{
		name: "ConfigMap", metadata: func(m *api.ConfigMap) api.Metadata { return m.Metadata },
		list: (*api.Client).ConfigMaps, get: (*api.Client).ConfigMap, remove: (*api.Client).DeleteConfigMap,
		drawList: render.Style.ConfigMaps, draw: render.Style.ConfigMap,
	}.command(a, "List, show and delete ConfigMaps")
}
