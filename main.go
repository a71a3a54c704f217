// Weir runs Argo Workflows YAML on one machine or a cluster, with no Kubernetes.
package main

import (
	"os"
	_ "time/tzdata" // so that named time zones work on a machine that has no zone files

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/cli"
)

func main() {
	agent.RunSupervisorIfAsked()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
