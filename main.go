// Weir runs Argo Workflows YAML on one machine or a cluster, with no Kubernetes.
package main

import (
	"os"
	_ "time/tzdata" // so that a named time zone means the same on every machine

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/cli"
)

func main() {
	agent.RunHelperIfAsked()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
