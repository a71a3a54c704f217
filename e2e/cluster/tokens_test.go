package cluster

import (
	"net/http"
	"testing"

	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

func TestAServerThatIsCutOffFromTheFirstTokenServesNobody(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.Write("kept", "from before")
	// The leader is the one to isolate, because it goes on believing that it leads for a while.
	behind := c.Leader()
	c.Isolate(network.Reset, behind)
	c.Leader(behind).Run(0, "acl", "bootstrap")
	for _, path := range []string{
		"/v1/configmap/kept?stale", "/v1/operator/snapshot?stale", "/v1/workflow/any/logs?stale", "/v1/servers", "/metrics", "/debug/pprof/heap",
	} {
		response, err := http.Get("http://" + behind.Address + path)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("%s: %s", path, response.Status)
		}
	}
}
