package scheduler_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// send makes one write under a request ID.
func (s *story) send(id, digest string, event msg.Event) msg.Outcome {
	s.t.Helper()
	result, err := s.world.Pass([]msg.Write{{RequestID: id, Digest: digest, Event: event}})
	if err != nil {
		s.t.Fatal(err)
	}
	return result.Outcomes[0]
}

func (s *story) submission(namespace string) msg.Event {
	return s.load("metadata: {generateName: w-, namespace: " + namespace + "}\nspec:\n  entrypoint: wait\n  templates:" + commonTemplates)[0]
}

func TestARequestIDBelongsToOneNamespace(t *testing.T) {
	s := newStory(t, onDisk)
	if pause := s.send("nightly", "pause", msg.PauseEvent{}); pause.Err != nil {
		t.Fatal(pause.Err)
	}
	for range 2 {
		for i, namespace := range []string{"b", "a"} {
			// Even an equal digest gives no other namespace's receipt.
			got := s.send("nightly", "same", s.submission(namespace))
			if got.Err != nil || got.Workflow.Namespace != namespace || got.Workflow.ID != structs.WorkflowID(i+1) {
				t.Errorf("namespace %s got %+v, %v", namespace, got.Workflow, got.Err)
			}
		}
	}
	if got := s.send("nightly", "another", s.submission("a")); got.Err == nil || got.Err.Code != msg.CodeConflict {
		t.Errorf("another request in the same namespace got %v", got.Err)
	}
	s.sleep(limits.RequestIDAge.String())
	if requests, quotas := count[*structs.Request](s.world), count[*structs.Quota](s.world); requests+quotas > 0 {
		t.Errorf("after a day there are %d requests and %d quotas", requests, quotas)
	}
}

func TestARequestIDOfFormat1LastsItsDay(t *testing.T) {
	s := newStory(t, onDisk)
	receipt := structs.Receipt{Workflow: &structs.Workflow{ID: 7, Namespace: "a"}}
	cluster := *s.world.View().Cluster()
	cluster.Format = 1
	cluster.Raise(2)
	timer := &structs.Timer{At: s.world.Now.Add(limits.RequestIDAge), Request: "once"}
	if err := s.world.Edit([]structs.Row{&cluster, timer, &structs.Request{ID: "once", Digest: "first", Receipt: receipt}}, nil); err != nil {
		t.Fatal(err)
	}
	if got := s.send("once", "first", s.submission("a")); got.Err != nil || got.Workflow.ID != 7 {
		t.Errorf("the repeat got %+v, %v", got.Workflow, got.Err)
	}
	if got := s.send("once", "second", s.submission("a")); got.Err == nil {
		t.Error("another request was applied under its ID")
	}
	s.sleep(limits.RequestIDAge.String())
	if got := s.send("once", "second", s.submission("a")); got.Err != nil {
		t.Errorf("after a day: %v", got.Err)
	}
}

func TestTooManyRequestIDsRefuseOnlyTheirNamespacesNewSubmissions(t *testing.T) {
	s := newStory(t, onDisk)
	first := s.send("0", "", s.submission("a")).Workflow
	each := s.world.View().Quota("a").RequestBytes
	limittest.Lower(t, &limits.IdempotencyBytes, 4*each)
	for _, id := range []string{"1", "2", "3", "4"} {
		if got := s.send(id, "", s.submission("a")); got.Err != nil {
			t.Fatalf("up to the limit: %v", got.Err)
		}
	}
	refused := func(got msg.Outcome) bool {
		return got.Err != nil && got.Err.Code == msg.CodeOverloaded && strings.Contains(got.Err.Message, "idempotency-bytes")
	}
	if got := s.send("5", "", s.submission("a")); !refused(got) || count[*structs.Workflow](s.world) != 5 {
		t.Errorf("above the limit: %v", got.Err)
	}
	if got := s.send("0", "", s.submission("a")); got.Err != nil || got.Workflow.ID != first.ID {
		t.Errorf("a repeat got %+v, %v", got.Workflow, got.Err)
	}
	for what, got := range map[string]msg.Outcome{
		"another namespace":  s.send("5", "", s.submission("b")),
		"a write with no ID": s.send("", "", s.submission("a")),
		"a suspension":       s.send("6", "", msg.SuspendEvent{WorkflowRef: first.Ref()}),
	} {
		if got.Err != nil {
			t.Errorf("%s: %v", what, got.Err)
		}
	}
	if got := s.send("7", "", msg.SuspendEvent{WorkflowRef: first.Ref()}); !refused(got) {
		t.Errorf("a quarter above the limit: %v", got.Err)
	}
	s.sleep(limits.RequestIDAge.String())
	if got := s.send("5", "", s.submission("a")); got.Err != nil {
		t.Errorf("after a day: %v", got.Err)
	}
}
