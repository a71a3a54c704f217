package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const day = 24 * time.Hour

// finishedInFormat1 returns a cluster that is about to migrate, on day 10 under format 1's retention. The workflows "early" and "late" moved to
// the archive on days 0 and 7. Of the listed ones, "plain" moves on day 17, and "kept" by its ttlStrategy on day 20. A request has just been made.
func finishedInFormat1(t *testing.T) *story {
	s := newStory(t, func(w *sim.World) {
		w.UseDisk()
		w.Retention.ArchiveAge = 30 * day
	})
	run := func(name, ttl string) {
		s.do(s.load(fmt.Sprintf("metadata: {name: %s, labels: {a: b}}\nspec:\n  entrypoint: ok\n  ttlStrategy: {%s}\n  templates:%s", name, ttl, commonTemplates))...)
		s.runTasks()
	}
	run("early", "secondsAfterCompletion: 0")
	run("late", "")
	s.sleep("240h")
	run("kept", "secondsAfterSuccess: 864000")
	run("plain", "secondsAfterFailure: 864000")
	if _, err := s.world.Pass([]msg.Write{{RequestID: "once", Event: msg.PauseEvent{}}}); err != nil {
		t.Fatal(err)
	}

	view := s.world.View()
	cluster := *view.Cluster()
	cluster.Format, cluster.Usage = 1, structs.Usage{}
	cluster.Raise(2)
	puts, deletes := []structs.Row{&cluster}, []structs.Row{}
	for row := range view.Rows() {
		switch row := row.(type) {
		case *structs.Workflow:
			old := *row
			old.Indexed, old.HasTTL, old.ArchivedAt = false, false, 0
			cluster.Add(&old, 1)
			puts = append(append(puts, &old), old.IndexRows(nil)...)
		case *structs.Expiry:
			deletes = append(deletes, row)
			if row.Request != "" {
				puts = append(puts, &structs.Timer{At: row.At, Request: row.Request})
			}
		case *structs.Posting, *structs.Rank, *structs.Zone, *structs.Tally, *structs.Quota:
			deletes = append(deletes, row)
		case *structs.Request:
			puts, deletes = append(puts, &structs.Request{ID: row.ID}), append(deletes, row)
		}
	}
	if err := s.world.Edit(puts, deletes); err != nil {
		t.Fatal(err)
	}
	// Each plan takes one step of the migration, under a new leader.
	s.world.Retention, s.world.PlanRows = structs.DefaultRetention(), 1
	s.world.AfterPlan = func(*structs.Plan) error {
		s.world.NewLeader()
		return s.world.Restore()
	}
	return s
}

func wantKept(t *testing.T, s *story, when string, listed, archived []string) {
	t.Helper()
	for list, want := range map[string][]string{sim.Namespace: listed, structs.ArchiveOf(sim.Namespace): archived} {
		var got []string
		for w := range s.world.View().Workflows(list, 0) {
			got = append(got, w.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s, the list %q has %q, want %q", when, list, got, want)
		}
	}
}

func TestFormat1sTimersBecomeExpiriesAndItsArchiveGets90Days(t *testing.T) {
	s := finishedInFormat1(t)
	start := s.world.Now.Add(-10 * day)
	s.do()
	if timer := state.First(state.All[*structs.Timer](s.world.View().Reader)); timer != nil || s.world.View().Request(sim.Namespace, "once") == nil {
		t.Fatalf("the timer %+v is left, or the request is forgotten", timer)
	}
	s.sleep(limits.RequestIDAge.String())
	if s.world.View().Request(sim.Namespace, "once") != nil {
		t.Error("the request has not expired")
	}
	listed, archived := []string{"plain", "kept"}, []string{"late", "early"}
	for _, next := range []struct {
		day              time.Duration
		listed, archived []string
	}{
		{17, []string{"kept"}, []string{"plain", "late", "early"}},
		{20, nil, []string{"plain", "kept", "late", "early"}},
		{90, nil, []string{"plain", "kept", "late"}},
		{97, nil, []string{"plain", "kept"}},
	} {
		s.sleep((start.Add(next.day*day).Std().Sub(s.world.Now.Std()) - time.Second).String())
		wantKept(t, s, fmt.Sprintf("just before day %d", next.day), listed, archived)
		s.sleep("1s")
		listed, archived = next.listed, next.archived
		wantKept(t, s, fmt.Sprintf("on day %d", next.day), listed, archived)
	}
}

// The servers were down from day 10 to day 40, so every timer is due before the migration has reached it.
func TestFormat1sArchiveFollowsTheNewAgeEvenIfItsTimersAreDue(t *testing.T) {
	for age, archived := range map[time.Duration][]string{
		90 * day: {"plain", "kept", "late", "early"}, 50 * day: {"plain", "kept", "late", "early"}, 0: {"plain", "kept", "late", "early"},
		30 * day: {"plain", "kept"},
	} {
		s := finishedInFormat1(t)
		s.world.Retention.ArchiveAge, s.world.Now = age, s.world.Now.Add(30*day)
		s.do()
		s.sleep("1h") // Evictions that are so overdue wait that long.
		wantKept(t, s, fmt.Sprint("with an age of ", age), nil, archived)
	}
}

func TestAMigratedTTLStrategyIsSparedByTheCount(t *testing.T) {
	s := finishedInFormat1(t)
	s.world.Retention.Count = 1
	s.do(s.load("metadata: {name: new}\nspec:\n  entrypoint: ok\n  templates:" + commonTemplates)...)
	s.runTasks()
	wantKept(t, s, "after one more", []string{"new", "kept"}, []string{"plain", "late", "early"})
}
