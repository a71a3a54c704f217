package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const memoizing = `memoize: {key: k, cache: {configMap: {name: cache}}}`

func oneTask(settings, fields string) string {
	return fmt.Sprintf("metadata: {name: w}\nspec: {entrypoint: t, templates: [{name: t, container: {command: [a]}, %s}], %s}\n", fields, settings)
}

func TestACacheEntryWithAnAbsoluteKeyIsAMiss(t *testing.T) {
	c := servertest.New(t)
	c.Submit(`kind: ConfigMap
metadata: {name: cache, labels: {workflows.argoproj.io/configmap-type: Cache}}
data: {k: '{"savedAt":1,"artifacts":[{"Name":"a","Key":"/x"}]}'}
---
` + oneTask("", memoizing))
	if live := c.Live(); len(live) != 1 {
		t.Errorf("%d tasks run", len(live))
	}
}

func TestArtifactGCDeletesOnlyWhatIsTheTasksOwn(t *testing.T) {
	c := servertest.New(t)
	c.Submit(oneTask("artifactGC: {strategy: OnWorkflowCompletion}", memoizing+`, archiveLocation: {s3: {endpoint: store.example, bucket: b, key: runs}}, `+
		`outputs: {artifacts: [{name: own, path: /a, archive: {none: {}}}, {name: shared, path: /b, archive: {none: {}}, s3: {key: reports}}]}`))
	a := c.Live()[0]
	end := &structs.TaskEnd{At: structs.TimeOf(time.Now()), ExitCode: new(0)}
	for _, name := range []string{"own", "shared"} {
		end.Artifacts = append(end.Artifacts, structs.SavedArtifact{Artifact: structs.Artifact{Name: name, Folder: true}})
	}
	servertest.Call(c, transport.NodeReport, msg.ReportRequest{Node: servertest.Node, Reports: []structs.AllocationReport{{ID: a.ID, End: end}}})

	var deleted []string
	for _, cleanup := range servertest.Call(c, transport.NodeFeed, msg.FeedRequest{Node: servertest.Node}).Cleanups {
		for _, order := range cleanup.Artifacts {
			deleted = append(deleted, order.S3.Key)
		}
	}
	if got := strings.Join(deleted, " "); got != fmt.Sprintf("runs/%s/a", a.ID) {
		t.Errorf("deleted %q", got)
	}
	if cache := c.View().ConfigMap("default", "cache"); cache != nil {
		t.Errorf("what is deleted is cached: %v", cache.Data)
	}
}
