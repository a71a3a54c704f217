package cluster

import (
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

func TestLogsOutliveTheirNode(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	buckets := s3mem.New()
	harness.Must(t, buckets.CreateBucket("logs"))
	store := httptest.NewServer(gofakes3.New(buckets).Server())
	defer store.Close()
	doomed, other := c.Clients[0], c.Clients[1]
	other.Stop()
	run := func(code int, name, fields, commands string) {
		c.Run(code, "submit", "--wait", c.File(name+".yaml", fmt.Sprintf(
			"{metadata: {name: %s}, spec: {entrypoint: main, templates: [{name: main, %s container: {command: [sh, -c, %q]}}]}}",
			name, fields, commands)))
	}
	run(0, "saved", fmt.Sprintf("archiveLocation: {archiveLogs: true, s3: {endpoint: '%s', insecure: true, region: here, bucket: logs, key: runs}},", store.Listener.Addr()), "seq 3")
	run(1, "long", "", "seq 5000; exit 1")
	run(1, "short", "", "echo the evidence; exit 1")
	run(0, "plain", "", "echo nowhere else")
	c.Run(0, "system", "gc")
	other.Start()
	c.AwaitNode(other, "ready")

	// The servers have yet to notice that the node is gone.
	doomed.PowerOff()
	const saved = "saved: 1\nsaved: 2\nsaved: 3\n"
	c.Run(0, "logs", "saved").Is(saved).Says(doomed.Name, "its copy in the repository")

	c.AwaitNode(doomed, "disconnected")
	c.Run(0, "node", "purge", doomed.Name)
	c.Run(0, "logs", "saved").Is(saved).Says("has been purged")
	c.Run(1, "logs", "long", "--tail", "1").Is("long: 5000\n").Says("has been purged", "only its end")
	c.Run(0, "logs", "short").Is("short: the evidence\n").Says("has been purged", "all of it")
	c.Run(1, "logs", "plain").Is("").Says("has been purged")
	c.Run(0, "operator", "api", "/api/v1/workflows/default/long/log").Prints("weir: the node that kept this log has been purged", "only its end", `"5000"`)
}
