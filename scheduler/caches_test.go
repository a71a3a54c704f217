package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func onDisk(w *sim.World) { w.UseDisk() }

// memoize runs a loop whose items are memoized in a cache, from first to last, and returns how many of them ran.
func (s *story) memoize(namespace, cache string, first, last int) (ran int) {
	s.t.Helper()
	before := s.tasksRun()
	s.do(s.load(fmt.Sprintf(`
metadata: {generateName: w-, namespace: %s}
spec:
  entrypoint: main
  templates:
  - name: main
    steps: [[{name: a, template: item, withSequence: {start: "%d", end: "%d", format: "%%03d"}, arguments: {parameters: [{name: x, value: "{{item}}"}]}}]]
  - name: item
    inputs: {parameters: [{name: x}]}
    memoize: {key: "k{{inputs.parameters.x}}", cache: {configMap: {name: %s}}}
    container: {command: [echo, "{{inputs.parameters.x}}%s"]}
`, namespace, first, last, cache, filler(1000)))...)
	s.runTasks()
	return s.tasksRun() - before
}

func (s *story) tasksRun() (n int) {
	for step := range state.All[*structs.Step](s.world.View().Reader) {
		if step.Allocation != 0 {
			n++
		}
	}
	return n
}

// entries returns all that users see in a cache of the default namespace.
func (s *story) entries(cache string) map[string]string {
	view, all := s.world.View(), map[string]string{}
	for after, more := "", view.ConfigMap(sim.Namespace, cache) != nil; more; more = after != "" {
		var page *structs.ConfigMap
		page, after = view.WithEntries(view.ConfigMap(sim.Namespace, cache), after)
		maps.Copy(all, page.Data)
	}
	return all
}

func (s *story) wantKeys(cache, want string) {
	s.t.Helper()
	if got := strings.Join(slices.Sorted(maps.Keys(s.entries(cache))), " "); got != want {
		s.t.Errorf("the cache %s has %q, want %q", cache, got, want)
	}
}

func cacheOf(name string, data map[string]string) *structs.ConfigMap {
	return &structs.ConfigMap{Namespace: sim.Namespace, Name: name, Labels: map[string]string{structs.LabelConfigMapType: structs.ConfigMapTypeCache}, Data: data}
}

// traffic is what the plans have sent.
type traffic struct{ bytes, entries, mostRows int }

func (s *story) measure() *traffic {
	sent := &traffic{}
	s.world.AfterPlan = func(plan *structs.Plan) error {
		entry, err := fsm.EncodePlan(plan, nil)
		sent.bytes, sent.mostRows = sent.bytes+len(entry), max(sent.mostRows, len(plan.Puts)+len(plan.Deletes))
		for _, row := range plan.Puts {
			if row.Table() == structs.TableCacheEntries {
				sent.entries++
			}
		}
		return err
	}
	return sent
}

func TestASaveCostsTheSameInALargeCacheAndAHitWritesNoEntry(t *testing.T) {
	testenv.Slow(t)
	s := newStory(t, onDisk)
	s.world.Unchecked = true
	empty := s.measure()
	s.memoize(sim.Namespace, "c", 0, 0)
	small := empty.bytes
	s.memoize(sim.Namespace, "c", 1, 898)
	full := s.measure()
	s.memoize(sim.Namespace, "c", 899, 899)
	if cache := s.world.View().Cache(sim.Namespace, "c"); cache.Bytes < limits.ConfigMapBytes.Max || full.bytes > small*11/10 {
		t.Errorf("a save sends %d bytes into an empty cache, and %d into one of %d", small, full.bytes, cache.Bytes)
	}
	hits := s.measure()
	if ran := s.memoize(sim.Namespace, "c", 0, 899); ran != 0 || hits.entries != 0 || len(s.entries("c")) != 900 {
		t.Errorf("%d items ran again, %d entries were written, and %d are shown", ran, hits.entries, len(s.entries("c")))
	}
}

func TestTheLeastRecentlyUsedEntryOfTheSameNamespaceGivesWay(t *testing.T) {
	s := newStory(t, onDisk)
	s.memoize("other", "c", 0, 0)
	s.world.CacheBytes = 3 * s.world.View().Quota("other").CacheBytes
	for i, cache := range []string{"c", "c", "d"} {
		s.sleep("1s")
		s.memoize(sim.Namespace, cache, i, i)
	}
	s.wantKeys("c", "k000 k001")

	s.sleep(limits.CacheUseInterval.String())
	before := s.world.View().Watch(structs.ConfigMapScope(sim.Namespace, "c")).Index
	if ran := s.memoize(sim.Namespace, "c", 0, 0); ran != 0 || s.world.View().Watch(structs.ConfigMapScope(sim.Namespace, "c")).Index != before {
		t.Errorf("%d items ran again, or the hit has woken a query", ran)
	}
	s.memoize(sim.Namespace, "d", 3, 3)
	s.wantKeys("c", "k000")
	s.wantKeys("d", "k002 k003")
	view := s.world.View()
	if c, other := view.Cache(sim.Namespace, "c"), view.Cache("other", "c"); c.Evictions != 1 || view.Cluster().CacheEvictions != 1 || other.Entries != 1 {
		t.Errorf("the cache is %+v, the other namespace's %+v, and the cluster counts %d evictions", c, other, view.Cluster().CacheEvictions)
	}

	s.world.CacheBytes--
	s.memoize(sim.Namespace, "d", 3, 4)
	if entries := len(s.entries("c")) + len(s.entries("d")); entries != 2 {
		t.Errorf("with a byte less than three entries take, there are %d", entries)
	}
}

func TestNothingIsSavedWhileEvictionIsFarBehind(t *testing.T) {
	s := newStory(t, onDisk)
	s.memoize(sim.Namespace, "c", 0, 0)
	s.world.CacheBytes = s.world.View().Quota(sim.Namespace).CacheBytes - limits.CacheSlackBytes - 1
	s.memoize(sim.Namespace, "c", 1, 1)
	s.wantKeys("c", "k000")
	noted := func(step *structs.Step) bool {
		return strings.Contains(step.Note, "not memoized: the namespace's caches exceed the limit cache-bytes")
	}
	if !slices.ContainsFunc(slices.Collect(state.All[*structs.Step](s.world.View().Reader)), noted) {
		t.Error("no step says why it was not memoized")
	}
}

func TestADeletedCacheIsEmptyAtOnceAndGoesInSmallPlans(t *testing.T) {
	s := newStory(t, onDisk)
	s.memoize(sim.Namespace, "c", 0, 39)
	kept := s.entries("c")["k001"]
	s.world.PlanRows = 8
	sent := s.measure()
	again := msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{cacheOf("c", map[string]string{"new": kept})}}
	if _, err := s.world.Pass([]msg.Write{{Event: msg.DeleteConfigMapEvent{Namespace: sim.Namespace, Name: "c"}}}); err != nil {
		t.Fatal(err)
	}
	s.wantKeys("c", "")
	s.do(again)
	s.wantKeys("c", "new")
	if left := count[*structs.CacheEntry](s.world); left != 1 || sent.mostRows > 2*s.world.PlanRows {
		t.Errorf("%d entries are left, and a plan had %d rows", left, sent.mostRows)
	}
}

func TestAFileSeedsAndDropsEntries(t *testing.T) {
	s := newStory(t, onDisk)
	s.memoize(sim.Namespace, "c", 0, 2)
	apply := func(m *structs.ConfigMap) structs.Change {
		outcomes, err := s.world.Do(msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{m}})
		if err != nil {
			t.Fatal(err)
		}
		return outcomes[0].Objects[0].Change
	}
	file := cacheOf("c", map[string]string{"k000": "", "k001": "spoilt", "k003": s.entries("c")["k002"], "limit": "3"})
	if first, second := apply(file), apply(file); first != structs.ChangeUpdated || second != structs.ChangeUnchanged {
		t.Errorf("the file was %s, and then %s", first, second)
	}
	s.wantKeys("c", "k001 k002 k003 limit")
	if ran := s.memoize(sim.Namespace, "c", 0, 3); ran != 2 || s.memoize(sim.Namespace, "c", 0, 3) != 0 {
		t.Errorf("%d items ran, or some ran twice", ran)
	}
	if data := s.world.View().ConfigMap(sim.Namespace, "c").Data; !maps.Equal(data, map[string]string{"limit": "3"}) {
		t.Errorf("the ConfigMap itself has %q", data)
	}
	apply(&structs.ConfigMap{Namespace: sim.Namespace, Name: "c", Data: map[string]string{"plain": "{}"}})
	s.wantKeys("c", "plain")
	if left := count[*structs.CacheEntry](s.world); left != 0 {
		t.Errorf("%d entries are left of what is no longer a cache", left)
	}
}

func TestACacheOfFormat1GivesHitsBeforeDuringAndAfterItsMigration(t *testing.T) {
	source := newStory(t, plain)
	source.memoize(sim.Namespace, "c", 0, 39)
	old := source.entries("c")

	s := newStory(t, onDisk)
	cluster := *s.world.View().Cluster()
	cluster.Format = 1
	cluster.Raise(2)
	if err := s.world.Edit([]structs.Row{&cluster, cacheOf("c", old)}, nil); err != nil {
		t.Fatal(err)
	}
	s.world.PlanRows = 8
	rewrites, mostEntries := 0, 0
	s.world.AfterPlan = func(plan *structs.Plan) error {
		entries := 0
		for _, row := range plan.Puts {
			switch row.(type) {
			case *structs.ConfigMap:
				rewrites++
			case *structs.CacheEntry:
				entries++
			}
		}
		mostEntries = max(mostEntries, entries)
		if !maps.Equal(s.entries("c"), old) {
			t.Errorf("after plan %d the cache shows something else", plan.Index())
		}
		s.world.NewLeader()
		return nil
	}
	during := s.memoize(sim.Namespace, "c", 30, 39)
	if after := s.memoize(sim.Namespace, "c", 0, 39); during+after != 0 {
		t.Errorf("%d items ran during the migration, and %d after it", during, after)
	}
	view := s.world.View()
	if left := len(view.ConfigMap(sim.Namespace, "c").Data); left != 0 || view.Cache(sim.Namespace, "c").Entries != 40 || rewrites != 1 || mostEntries > 4 {
		t.Errorf("%d entries are left in the ConfigMap, which was written %d times; one plan had %d entries", left, rewrites, mostEntries)
	}
}

func TestATaskReadsACacheThatFitsInAConfigMap(t *testing.T) {
	s := newStory(t, onDisk)
	s.memoize(sim.Namespace, "c", 0, 1)
	entries := s.entries("c")
	read := func(name string) string {
		s.do(s.load(bigWorkflow(name, `container: {command: [echo], env: [{name: E, valueFrom: {configMapKeyRef: {name: c, key: k001}}}]}`))...)
		s.runTasks()
		return s.problemOf(name)
	}
	size := cacheOf("c", entries).Bytes()
	limittest.Lower(t, &limits.ConfigMapBytes, size)
	if problem := read("w"); problem != "" || !slices.Contains(s.tasks["w"].Env, "E="+entries["k001"]) {
		t.Errorf("at the limit: %s", problem)
	}
	limittest.Lower(t, &limits.ConfigMapBytes, size-1)
	if problem := read("v"); !strings.Contains(problem, "the cache c, which only memoize can then read, exceeds the limit configmap-bytes") {
		t.Errorf("one above the limit: %s", problem)
	}
}

func TestANewCacheNeedsRoomAmongItsNamespacesObjects(t *testing.T) {
	s := newStory(t, onDisk)
	limittest.Lower(t, &limits.NamespaceObjects, 1)
	for i, cache := range []string{"c", "d", "c"} {
		s.memoize(sim.Namespace, cache, i, i)
	}
	s.wantKeys("c", "k000 k002")
	s.wantKeys("d", "")
}

func TestAnEntryPinsItsArtifactsOnlyInItsNamespaceAndWhileItLasts(t *testing.T) {
	s := newStory(t, onDisk)
	seed := func(text string) {
		s.do(msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{cacheOf("c", map[string]string{"k": text})}})
	}
	seed(`{"savedAt": 1, "artifacts": [{"Held": {"Allocation": 7}}, {"Held": {"Allocation": 7}}, {"Held": {"Allocation": 8, "Kept": true}}]}`)
	if v := s.world.View(); !v.IsPinned(7, sim.Namespace, s.world.Now) || !v.IsPinned(7, structs.AllNamespaces, s.world.Now) || v.IsPinned(7, "other", s.world.Now) || v.IsPinned(8, sim.Namespace, s.world.Now) {
		t.Errorf("the pins are %+v", slices.Collect(state.All[*structs.CachePin](v.Reader)))
	}
	seed(`{"savedAt": 2}`)
	if s.world.View().IsPinned(7, sim.Namespace, s.world.Now) {
		t.Error("the pin has outlived its entry")
	}
}

func TestAnEntryPastItsMaxAgeLetsItsArtifactsGo(t *testing.T) {
	s := newStory(t, onDisk)
	run := func(name, maxAge string, wantRuns int) {
		t.Helper()
		s.do(s.load(bigWorkflow(name, `container: {command: [echo, x]}, outputs: {artifacts: [{name: a, path: /a}]}, `+
			`memoize: {key: k, maxAge: `+maxAge+`, cache: {configMap: {name: c}}}`))...)
		s.runTasks()
		if runs := s.tasksRun(); runs != wantRuns {
			t.Fatalf("after %s the task has run %d times", name, runs)
		}
	}
	run("saves", "1h", 1)
	run("hits", "1h", 1)
	id := state.First(state.All[*structs.CachePin](s.world.View().Reader)).Allocation
	for age, want := range map[time.Duration]bool{0: true, 90 * time.Minute: true, 3 * time.Hour: false} {
		if pinned := s.world.View().IsPinned(id, sim.Namespace, s.world.Now.Add(age)); pinned != want {
			t.Errorf("after %v, pinned is %t", age, pinned)
		}
	}
	s.world.Now = s.world.Now.Add(90 * time.Minute)
	run("misses", "24h", 2)
}

func TestAnEntryDoesNotOutlastItsMaxAgeWhenTheClockIsSetBack(t *testing.T) {
	s := newStory(t, plain)
	for i, wantRuns := range []int{1, 1, 2} {
		s.do(s.load(bigWorkflow(fmt.Sprint("w", i), echoes+`, memoize: {key: k, maxAge: 90m, cache: {configMap: {name: c}}}`))...)
		s.runTasks()
		if runs := s.tasksRun(); runs != wantRuns {
			t.Errorf("%d hours back, the task has run %d times", i, runs)
		}
		s.world.Now = s.world.Now.Add(-time.Hour)
	}
}

func TestFilesDoNotPileUpInACacheThatIsImporting(t *testing.T) {
	s := newStory(t, onDisk)
	file := func(key string) msg.Event {
		return msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{cacheOf("c", map[string]string{key: "{}"})}}
	}
	limittest.Lower(t, &limits.ConfigMapBytes, len("a{}b{}"))
	if refusals := s.do(file("a"), file("b"), file("c")); strings.Count(refusals, "refused (overloaded): the cache c is still taking in") != 1 {
		t.Errorf("got %q", refusals)
	}
	s.wantKeys("c", "a b")
	s.do(file("c"))
	s.wantKeys("c", "a b c")
}
