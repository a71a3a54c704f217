package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnUnhealthyNodeSaysWhyAndRecovers(t *testing.T) {
	t.Parallel()
	const cause = "the data folder cannot be written"
	f := newFleet(t)
	node := f.join("sick", "-driver", "raw_exec")
	folder := filepath.Join(f.Dir, "sick", "client")
	if err := os.Rename(folder, folder+".away"); err != nil {
		t.Fatal(err)
	}
	// The task is either never placed, or handed back.
	waiter := f.Start("wait", f.Submit(workflow("", script("main", "true"))))
	waiter.Await("sick, is unhealthy; on sick, " + cause)
	f.Run(0, "node", "list").Prints("ready (unhealthy: disk)")
	f.Run(0, "node", "status", "sick").Prints(cause, "check that the file system is mounted")
	f.Run(0, "operator", "api", "/metrics").Prints(`weir_nodes_unhealthy{part="disk"} 1`)
	node.Run(0, "operator", "api", "/metrics").Prints(`weir_client_unhealthy{part="disk"} 1`, "weir_healthy 0")
	node.Run(3, "operator", "api", "/v1/health").Prints(cause)

	if err := os.Rename(folder+".away", folder); err != nil {
		t.Fatal(err)
	}
	waiter.Wait(0)
	node.Run(0, "operator", "api", "/v1/health")
}
