package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/client/userns"
)

func (a *app) apparmorCommand() *cobra.Command {
	const short = "Print the AppArmor profile that lets this binary use user namespaces"
	cmd := &cobra.Command{
		Use: "apparmor", Short: short, Long: short + ".\nOn Ubuntu 24.04 and later, the exec and oci drivers need it unless they run as root.",
		Example: "  weir apparmor | sudo tee /etc/apparmor.d/weir\n  sudo apparmor_parser -r /etc/apparmor.d/weir", Args: command.Arguments(0, 0),
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		binary, err := os.Executable()
		if err != nil {
			return err
		}
		profile, err := userns.AppArmorProfile(binary)
		if err == nil {
			_, err = fmt.Fprint(a.Stdout, profile)
		}
		return err
	}
	return cmd
}
