package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

func (a *app) secretCommand() *cobra.Command {
	return objectKind[api.Secret]{
		name: "Secret", metadata: func(s *api.Secret) api.Metadata { return s.Metadata },
		list: (*api.Client).Secrets, get: (*api.Client).Secret, remove: (*api.Client).DeleteSecret,
		drawList: render.Style.Secrets, draw: render.Style.Secret,
	}.command(a, "List, describe and delete Secrets; their values are never shown")
}
