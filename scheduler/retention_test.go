package scheduler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const (
	archivedAtOnce = "ttlStrategy: {secondsAfterCompletion: 0},"
	keptAMonth     = "ttlStrategy: {secondsAfterCompletion: 2592000},"
)

// finishAll runs one-task workflows in a namespace, one after another. Those whose names begin with "f" fail.
func (s *story) finishAll(namespace, fields string, names ...string) {
	for _, name := range names {
		code := 0
		if strings.HasPrefix(name, "f") {
			code = 1
		}
		const file = `{metadata: {name: %s, namespace: %s}, spec: {%s entrypoint: t, templates: [{name: t, container: {command: [exit, "%d"]}}]}}`
		s.do(s.load(fmt.Sprintf(file, name, namespace, fields, code))...)
		s.runTasks()
	}
}

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// wantList checks the names in a list, oldest first.
func (s *story) wantList(list, want string) {
	s.t.Helper()
	var names []string
	for w := range s.world.View().Workflows(list, 0) {
		names = append(names, w.Name)
	}
	slices.Reverse(names)
	if got := strings.Join(names, " "); got != want {
		s.t.Errorf("%s has %q, want %q", list, got, want)
	}
}

func retaining(r structs.Retention) func(*sim.World) { return func(w *sim.World) { w.Retention = r } }

func TestTheNamespaceThatListsMostGivesWayAndATTLNever(t *testing.T) {
	s := newStory(t, retaining(structs.Retention{Count: 4}))
	s.finishAll("quiet", "", "q0")
	s.finishAll("busy", keptAMonth, numbered("ttl", 5)...)
	s.finishAll("busy", "", numbered("s", 9)...)
	s.wantList("quiet", "q0")
	s.wantList("busy", "ttl0 ttl1 ttl2 ttl3 ttl4 s6 s7 s8")
}

func TestFinishedBytesBoundEachNamespacesTTLsAlone(t *testing.T) {
	s := newStory(t, plain)
	s.finishAll("quiet", keptAMonth, "q0", "q1")
	limittest.Lower(t, &limits.FinishedBytes, s.world.View().Tally("quiet").Classes[structs.ClassTTL].Bytes)
	s.finishAll("busy", keptAMonth, numbered("t", 5)...)
	s.finishAll("busy", "", numbered("s", 5)...)
	s.wantList("quiet", "q0 q1")
	s.wantList("busy", "t3 t4 s3 s4")
}

func TestAFullArchiveIsSharedAndKeepsFailures(t *testing.T) {
	measured := newStory(t, plain)
	measured.finishAll("a", archivedAtOnce, "s0")
	each := measured.world.View().Cluster().ArchiveBytes
	for cause, retention := range map[structs.EvictionCause]structs.Retention{
		structs.EvictedByCount: {ArchiveCount: 6}, structs.EvictedBySize: {ArchiveBytes: 6 * each},
	} {
		s := newStory(t, retaining(retention))
		s.finishAll("quiet", archivedAtOnce, "q0", "q1")
		s.finishAll("busy", archivedAtOnce, append([]string{"f0"}, numbered("s", 9)...)...)
		s.wantList(structs.ArchiveOf("quiet"), "q0 q1")
		s.wantList(structs.ArchiveOf("busy"), "f0 s6 s7 s8")
		refusal := s.do(msg.RetryEvent{WorkflowRef: structs.WorkflowRef{Namespace: "busy", Name: "s5", Archived: true}})
		if !strings.Contains(refusal, "was evicted") || !strings.Contains(refusal, string(cause)) {
			t.Errorf("a retry of an evicted workflow gets %q", refusal)
		}
	}
}

func TestOldFailuresLeaveRoomForANewSuccess(t *testing.T) {
	s := newStory(t, retaining(structs.Retention{ArchiveCount: 10}))
	s.finishAll("a", archivedAtOnce, append(numbered("f", 10), "s0", "s1")...)
	s.wantList(structs.ArchiveOf("a"), "f1 f2 f3 f4 f5 f6 f7 f8 f9 s1")
}

func TestEachNamespaceRemembersItsLastEvictions(t *testing.T) {
	limittest.Lower(t, &limits.Evictions, 3)
	s := newStory(t, retaining(structs.Retention{ArchiveCount: 2}))
	s.finishAll("quiet", archivedAtOnce, "q0", "q1", "q2")
	// The second "again" is still remembered when the first is forgotten.
	s.finishAll("busy", archivedAtOnce, "again", "s0", "again", "s1", "s2", "s3")
	for ref, want := range map[[2]string]bool{
		{"quiet", "q0"}: true, {"busy", "s0"}: false, {"busy", "again"}: true, {"busy", "s1"}: true, {"busy", "s2"}: true,
		{"busy", "s3"}: false, {"busy", "q0"}: false, {"busy", structs.EvictionSlot(0)}: false,
	} {
		if got := s.world.View().Evicted(structs.WorkflowRef{Namespace: ref[0], Name: ref[1]}); (got != nil) != want {
			t.Errorf("%v: %v", ref, got)
		}
	}
}

func TestRaisingTheArchivesAgeKeepsWhatIsThere(t *testing.T) {
	s := newStory(t, retaining(structs.Retention{ArchiveAge: time.Hour}))
	s.finishAll("a", archivedAtOnce, "s0")
	s.world.Retention.ArchiveAge = 3 * time.Hour
	s.sleep("2h59m")
	s.wantList(structs.ArchiveOf("a"), "s0")
	s.sleep("1m")
	s.wantList(structs.ArchiveOf("a"), "")
	ref := structs.WorkflowRef{Namespace: "a", Name: "s0"}
	s.sleep((limits.EvictionAge - time.Second).String())
	if s.world.View().Evicted(ref) == nil {
		t.Error("the eviction was forgotten early")
	}
	s.sleep("1s")
	if view := s.world.View(); view.Evicted(ref) != nil || view.Has(&structs.Tally{Namespace: "a"}) {
		t.Error("the namespace has left rows behind")
	}
}
