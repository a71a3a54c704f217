package cluster

import (
	"bytes"
	"crypto/rand"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/structs/limits"
)

func TestImagesReachANodeThroughAnyServer(t *testing.T) {
	harness.NeedsDriver(t, "oci")
	c := testcluster.Start(t, testcluster.Options{Secured: true, Driver: "oci"})
	noise := make([]byte, 3*limits.StreamPartBytes)
	rand.Read(noise)
	image := imagetest.Build(t, imagetest.Config{}, imagetest.Layer{imagetest.File("noise", 0o644, string(noise))})
	archive, pulled := imagetest.Save(t, "tool:1", image), imagetest.NewRegistry(t).Push("app:1", image)
	// The clients have dialled different servers, so at least one is not the leader's own.
	for _, member := range c.Members() {
		client := c.ClientFor(0, member)
		for _, node := range c.Clients {
			loaded, err := client.LoadImages(t.Context(), node.Name, bytes.NewBuffer(archive), api.LoadOptions{})
			harness.Must(t, err)
			_, err = client.PullImage(t.Context(), node.Name, pulled, api.PullOptions{})
			harness.Must(t, err)
			pruned, err := client.PruneImages(t.Context(), node.Name, api.PruneOptions{All: true})
			harness.Must(t, err)
			if len(loaded.Images) != 1 || loaded.Bytes < int64(len(noise)) || len(pruned.Images) != 2 || pruned.Bytes != 0 {
				t.Errorf("through %s, %s loaded %+v and removed %+v", member, node, loaded, pruned)
			}
		}
	}
	c.Clients[0].Stop()
	c.Run(0, "image", "list").Prints(c.Clients[1].Name + ": 0 images").Says("away: " + c.Clients[0].Name)
}
