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
		Use: "apparmor", Short: short, Long: short + ".\nOn Ubuntu 24.04 and later, the exec and oci drivers need it unless they run as root.\n" +
			"Save it as /etc/apparmor.d/weir, and load that with `apparmor_parser -r`.",
		Example: "  weir apparmor", Args: command.Arguments(0, 0),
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
