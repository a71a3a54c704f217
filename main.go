// Weir runs Argo Workflows YAML on one machine or a cluster, with no Kubernetes.
package main

func main() {
	agent.RunHelperIfAsked()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
