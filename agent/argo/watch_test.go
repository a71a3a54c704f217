package argo_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const named = "default?listOptions.fieldSelector=metadata.name="

func TestAWatchMergesChangesAndEndsWithTheLast(t *testing.T) {
	s := newSite(t)
	const tasks = 300
	s.Submit(servertest.FanOut("name: w", tasks))
	watch := s.watch(named + "@latest")
	watch.until("ADDED w Running")
	s.Submit(waiting("name: newer"))
	for range tasks + 1 {
		s.End(s.Live()[0])
	}
	messages := 1
	last := watch.next()
	for ; last.Object.Status.FinishedAt.IsZero(); messages++ {
		last = watch.next()
	}
	if w := last.Object; w.Metadata.Name != "w" || w.Status.Phase != "Succeeded" || len(w.Status.Nodes) != tasks+4 || messages > tasks/2 {
		t.Errorf("message %d has %s, %s with %d nodes", messages, w.Metadata.Name, w.Status.Phase, len(w.Status.Nodes))
	}
}

func TestAWatchShowsAChangeThatIsOnlyInAStep(t *testing.T) {
	s := newSite(t)
	s.Submit(servertest.FanOut("name: w", 1))
	watch := s.watch(named + "w&listOptions.resourceVersion=" + get[list](s, "/api/v1/workflows/default").Metadata.ResourceVersion)
	s.Begin(s.Live()...)
	if got := watch.next(); got.Type != "MODIFIED" || got.Object.Status.Nodes[structs.ArgoID("w", "[0].each(0:0)")].Phase != "Running" {
		t.Errorf("got %+v", got)
	}
}

func TestAWatchEndsWithItsWorkflow(t *testing.T) {
	s := newSite(t)
	s.expect(http.StatusNotFound, "GET /api/v1/workflow-events/"+named+"w", "")
	s.Submit(waiting("name: w"))
	watch := s.watch(named + "w")
	watch.until("ADDED w Running")
	s.Delete("w")
	s.Submit(waiting("name: w"))
	watch.until("DELETED w Running")
	if watch.next().Type != "" {
		t.Error("the stream goes on, so `argo wait` would hang")
	}
}

func TestAWatchSeesTheEndOfAWorkflowThatIsArchivedAtOnce(t *testing.T) {
	s := newSite(t)
	s.Submit("metadata: {name: w}\nspec: {ttlStrategy: {secondsAfterCompletion: 0}, entrypoint: t, templates: [{name: t, container: {command: [a]}}]}")
	watch := s.watch(named + "w")
	watch.until("ADDED w Running")
	s.Fail(s.Live()...)
	watch.until("MODIFIED w Failed")
	watch.until("DELETED w Failed")

	late := s.watch(named + "w")
	late.until("ADDED w Failed")
	servertest.Call(s.Cluster, transport.WorkflowRetry, msg.RetryRequest{ObjectRequest: servertest.Object("w")})
	late.until("MODIFIED w Running")
}

func TestAWatchOfAListFollowsItsSelector(t *testing.T) {
	s := newSite(t)
	s.Submit(waiting("name: before"))
	version := get[list](s, "/api/v1/workflows/").Metadata.ResourceVersion
	all := s.watch("?fields=result.type,result.object.metadata.name,result.object.status.phase")
	running := s.watch("default?listOptions.labelSelector=workflows.argoproj.io/completed!=true&listOptions.resourceVersion=" + version)
	if got := all.until("ADDED before Running"); got.Object.Status.Nodes != nil {
		t.Errorf("the fields were not applied: %+v", got)
	}
	s.Submit(waiting("name: after"))
	all.until("ADDED after Running")
	running.until("ADDED after Running")
	s.stop("before")
	all.until("MODIFIED before Failed")
	running.until("DELETED before Running")
	s.Delete("after")
	all.until("DELETED after Running")
}

func TestAWatchOfALongListFollowsTheNewestAndTheUnfinished(t *testing.T) {
	s := newSite(t)
	s.pageItems.Store(3)
	for _, name := range []string{"beyond", "unfinished", "doomed", "aging", "edge", "newest"} {
		s.Submit(waiting("name: " + name))
	}
	s.stop("beyond", "aging", "edge")
	const fields = "default?fields=result.type,result.object.metadata.name,result.object.status.phase"
	s.watch(fields).until("ADDED beyond Failed")
	watch := s.watch(fields + "&listOptions.resourceVersion=" + get[list](s, "/api/v1/workflows/default?listOptions.limit=1").Metadata.ResourceVersion)

	// Neither leaving the window nor coming back into it is an event, and the deletion of a finished workflow beyond it is not seen.
	s.Delete("beyond")
	s.Submit(waiting("name: new"))
	watch.until("ADDED new Running")
	s.Delete("edge")
	watch.until("DELETED edge Failed")
	s.Delete("doomed")
	watch.until("DELETED doomed Running")
	s.stop("unfinished")
	watch.until("MODIFIED unfinished Failed")

	// More than a page of workflows may come and finish between two windows.
	burst := []string{"a", "b", "c", "d", "e"}
	for _, name := range burst {
		s.Submit(waiting("name: " + name))
		s.stop(name)
	}
	for _, name := range burst {
		got := watch.next()
		for got.Type == "MODIFIED" {
			got = watch.next()
		}
		if got.Type != "ADDED" || got.Object.Metadata.Name != name {
			t.Errorf("got %s %s, want ADDED %s", got.Type, got.Object.Metadata.Name, name)
		}
	}
}

// BenchmarkWatched reports how much longer a large workflow takes while it is watched. Its tasks take no time, which is the worst case.
func BenchmarkWatched(b *testing.B) {
	var alone time.Duration
	for _, watchers := range []int{0, 1, 10} {
		b.Run(fmt.Sprint(watchers, "-watchers"), func(b *testing.B) {
			s := serve(b)
			for i := 0; b.Loop(); i++ {
				name := fmt.Sprint("w", i)
				s.Submit(servertest.FanOut("name: "+name, 100_000))
				for range watchers {
					_, stream := s.open("GET /api/v1/workflow-events/"+named+name, "")
					go func() { _, _ = io.Copy(io.Discard, stream) }()
				}
				s.Finish(name, s.End)
			}
			each := b.Elapsed() / time.Duration(b.N)
			alone = cmp.Or(alone, each)
			b.ReportMetric(float64(each)/float64(alone), "x/unwatched")
		})
	}
}
