package state

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// randomHistory has workflows with gaps between their IDs, so that they span several wide zones.
func randomHistory(t *testing.T, random *rand.Rand, n int) (*View, []*structs.Workflow) {
	var all []*structs.Workflow
	store, zones, id := NewStore(), map[string]*structs.Zone{}, structs.WorkflowID(0)
	err := store.Restore(func(put func(structs.Row)) error {
		put(&structs.Cluster{Format: 2})
		for i := range n {
			id += structs.WorkflowID(1 + random.IntN(40))
			w := &structs.Workflow{
				ID: id, UID: fmt.Sprint("uid", id), Indexed: true, Namespace: fmt.Sprint("ns", random.IntN(2)), Name: fmt.Sprintf("job%d-%d", random.IntN(3), i),
				Phase: structs.WorkflowPhases[random.IntN(5)], CreatedAt: structs.Time(10*i + 1 + random.IntN(30)),
			}
			if random.IntN(20) == 0 {
				w.Name = fmt.Sprintf("rare%s%d", []string{"-", "-", "r-"}[random.IntN(3)], i)
			}
			if w.Phase.Finished() {
				w.Archived, w.FinishedAt = random.IntN(4) > 0, w.CreatedAt+structs.Time(random.IntN(1+random.IntN(2)*random.IntN(500)))
			}
			labels := map[string]string{"a": fmt.Sprint(random.IntN(3)), "b": fmt.Sprint(random.IntN(30))}
			for extra := range limits.IndexedLabels * (random.IntN(50) / 49) {
				labels[fmt.Sprint("x", extra)] = "y"
			}
			rows := append(w.IndexRows(labels), w, &structs.Spec{Workflow: id, Labels: labels}, &structs.Tally{Namespace: w.Namespace})
			if w.Archived {
				rows = append(rows, &structs.ArchivedName{Namespace: w.Namespace, Name: w.Name, Workflow: id}, &structs.ArchivedName{Namespace: w.Namespace, Name: w.UID, Workflow: id})
			} else {
				rows = append(rows, &structs.Name{Namespace: w.Namespace, Name: w.Name, Workflow: id})
			}
			for _, list := range w.Lists() {
				rows = append(rows, &structs.Listing{Namespace: list, Workflow: id})
			}
			for _, width := range w.ZoneWidths() {
				zone := structs.ZoneOf(width, id)
				if zones[zone.Key()] == nil {
					zones[zone.Key()], rows = zone, append(rows, zone)
				}
				zones[zone.Key()].Add(w, 1)
			}
			for _, row := range rows {
				put(row)
			}
			all = append(all, w)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Reverse(all)
	return store.View(), all
}

func (s Search) matches(v *View, w *structs.Workflow) bool {
	f := s.Filter
	for key, values := range s.Labels {
		if !slices.Contains(values, v.Spec(w.ID).Labels[key]) {
			return false
		}
	}
	return (s.Namespace == structs.AllNamespaces || s.Namespace == w.Namespace) && (w.Archived && s.Archived || !w.Archived && s.Listed) &&
		f.PassesName(w.Namespace, w.Name) && (f.UID == "" || f.UID == w.UID) && (f.Phases == nil || slices.Contains(f.Phases, w.Phase)) &&
		f.Created.Holds(w.CreatedAt) && f.Finished.Holds(w.FinishedAt)
}

func TestFindMissesNoMatch(t *testing.T) {
	const n = 1200
	random := rand.New(rand.NewPCG(15, 1))
	view, all := randomHistory(t, random, n)
	period := func() msg.Period {
		after := structs.Time(random.IntN(10 * n))
		return [...]msg.Period{{After: after}, {Before: after}, {After: after, Before: after + 200}}[random.IntN(3)]
	}
	found := 0
	for range 300 {
		some := all[random.IntN(n)]
		s := Search{Namespace: []string{"ns0", "ns1", "*"}[random.IntN(3)], Listed: random.IntN(3) > 0, Archived: random.IntN(3) > 0, Filter: &msg.WorkflowFilter{}, Labels: map[string][]string{}}
		conditions := []func(){
			func() { s.Filter.Phases = []structs.Phase{some.Phase, structs.WorkflowPhases[random.IntN(5)]} },
			func() { s.Labels["a"] = []string{"1"} },
			func() { s.Labels["b"] = []string{"7", "8", "none"} },
			func() { s.Filter.Name = some.Name },
			func() { s.Filter.UID = some.UID },
			func() { s.Filter.Prefix = some.Name[:1+random.IntN(len(some.Name))] },
			func() { s.Filter.Contains = some.Name[3:] },
			func() { s.Filter.Created = period() },
			func() { s.Filter.Finished = period() },
		}
		for range random.IntN(4) {
			conditions[random.IntN(len(conditions))]()
		}
		after := some.ID * structs.WorkflowID(random.IntN(2))
		fails := func(w *structs.Workflow) bool { return !s.matches(view, w) }
		want := slices.DeleteFunc(slices.Clone(all), func(w *structs.Workflow) bool { return after != 0 && w.ID >= after || fails(w) })
		if got := slices.DeleteFunc(slices.Collect(view.Find(s, after)), fails); !slices.Equal(got, want) {
			t.Fatalf("%+v with %+v after %d finds %d of %d", s, s.Filter, after, len(got), len(want))
		}
		found += len(want)
	}
	if found < n {
		t.Errorf("the searches had only %d matches in all", found)
	}
}

func TestFindSkipsMostOthers(t *testing.T) {
	const n = 1200
	view, all := randomHistory(t, rand.New(rand.NewPCG(15, 2)), n)
	for name, s := range map[string]Search{
		"label":  {Filter: &msg.WorkflowFilter{}, Labels: map[string][]string{"b": {"7"}}},
		"name":   {Filter: &msg.WorkflowFilter{Name: all[n-1].Name}},
		"prefix": {Filter: &msg.WorkflowFilter{Prefix: "job1-2"}},
		"stem":   {Filter: &msg.WorkflowFilter{Prefix: "rare"}},
		"time":   {Filter: &msg.WorkflowFilter{Finished: msg.Period{After: 3000, Before: 3100}}},
		"phase":  {Filter: &msg.WorkflowFilter{Phases: UnfinishedPhases}},
	} {
		s.Namespace, s.Archived = structs.AllNamespaces, true
		if read := len(slices.Collect(view.Find(s, 0))); read > n/20 {
			t.Errorf("a search by %s reads %d of %d workflows", name, read, n)
		}
	}
}

func TestArchivedLabelsAreListedOnceOrMore(t *testing.T) {
	view, all := randomHistory(t, rand.New(rand.NewPCG(15, 3)), 1200)
	distinct := func(texts iter.Seq[string]) string { return strings.Join(slices.Compact(slices.Sorted(texts)), " ") }
	var keys, values []string
	for _, w := range all {
		for key, value := range view.Spec(w.ID).Labels {
			if w.Archived {
				keys = append(keys, key)
			}
			if w.Archived && key == "b" {
				values = append(values, value)
			}
		}
	}
	for key, want := range map[string][]string{"": keys, "b": values, "x3": {"y"}, "absent": nil} {
		if got := distinct(view.ArchivedLabels(structs.AllNamespaces, key)); got != distinct(slices.Values(want)) {
			t.Errorf("the key %q gives %s", key, got)
		}
	}
}

func TestFindReadsOnlyTheReadableNamespaces(t *testing.T) {
	view, all := randomHistory(t, rand.New(rand.NewPCG(15, 4)), 200)
	for _, readable := range [][]string{{"ns1"}, {"empty"}, {"ns1", "empty", "ns0"}} {
		s := Search{Namespace: structs.AllNamespaces, Listed: true, Archived: true, Readable: readable, Filter: &msg.WorkflowFilter{}}
		want := slices.DeleteFunc(slices.Clone(all), func(w *structs.Workflow) bool { return !slices.Contains(readable, w.Namespace) })
		if got := slices.Collect(view.Find(s, 0)); !slices.Equal(got, want) {
			t.Errorf("a reader of %v is given %d workflows, want %d", readable, len(got), len(want))
		}
	}
}
