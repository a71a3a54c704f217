package invariant

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkHistory checks that the indexes, the tallies and the usage say exactly what the workflows' headers do.
func (c *checker) checkHistory() {
	var usage structs.Usage
	tallies, zones := map[string]*structs.Tally{}, map[string]int{}
	// wanted counts by table the rows that the headers call for. If each of them exists and the counts agree, there are no others.
	wanted := map[structs.Table]int{}
	for w := range state.All[*structs.Workflow](c.Reader) {
		usage.Add(w, 1)
		if tallies[w.Namespace] == nil {
			tallies[w.Namespace] = &structs.Tally{Namespace: w.Namespace}
		}
		tallies[w.Namespace].Add(w, 1)
		if !w.Indexed && c.Cluster().IsIndexed() {
			c.breach("workflow %s was left out of the migration", w.Name)
		}
		for _, row := range w.IndexRows(cmp.Or(c.Spec(w.ID), &structs.Spec{}).Labels) {
			wanted[row.Table()]++
			if !c.Has(row) {
				c.breach("workflow %s lacks its row in the table %s", w.Name, row.Table())
			}
		}
		c.checkZonesOf(w, zones)
	}
	if counted := c.Cluster().Usage; counted != usage {
		c.breach("the cluster counts its usage as %+v, but it is %+v", counted, usage)
	}
	checkCount[*structs.Posting](c, wanted[structs.TablePostings])
	checkCount[*structs.Rank](c, wanted[structs.TableRanks])
	checkCount[*structs.Retained](c, wanted[structs.TableRetained])
	c.checkExpiries(wanted[structs.TableExpiries])
	c.checkTallies(tallies)
	counted := map[string]int{}
	for zone := range state.All[*structs.Zone](c.Reader) {
		counted[zone.Key()] = zone.Workflows
	}
	if !maps.Equal(counted, zones) {
		c.breach("the zones do not count the finished workflows that they hold")
	}
}

func checkCount[R structs.Row](c *checker, wanted int) {
	var row R
	has := 0
	for range state.All[R](c.Reader) {
		has++
	}
	if has != wanted {
		c.breach("the table %s has %d rows, but should have %d", row.Table(), has, wanted)
	}
}

// checkZonesOf checks that a finished workflow's times lie within its zones, and counts it in them.
func (c *checker) checkZonesOf(w *structs.Workflow, counts map[string]int) {
	for _, width := range w.ZoneWidths() {
		zone := c.Zone(width, w.ID)
		counts[zone.Key()]++
		widened := zone
		widened.Add(w, 0)
		if widened != zone {
			c.breach("workflow %s has times outside its zone", w.Name)
		}
	}
}

// checkExpiries checks that every expiry has its workflow, request or eviction, and that the cluster knows the first.
func (c *checker) checkExpiries(ofWorkflows int) {
	var first structs.Time
	for expiry := range state.All[*structs.Expiry](c.Reader) {
		first = structs.Earliest(first, expiry.At)
		if expiry.Workflow != 0 {
			ofWorkflows--
		} else if c.Request(expiry.Namespace, expiry.Request) == nil && c.Eviction(expiry.Namespace, expiry.Slot) == nil {
			c.breach("what %+v is to forget is gone already", expiry)
		}
	}
	if ofWorkflows < 0 {
		c.breach("%d expiries belong to no workflow", -ofWorkflows)
	}
	if next := c.Cluster().NextExpiry; next != first {
		c.breach("the next expiry is taken to be at %d, but is at %d", next, first)
	}
}

func (c *checker) checkTallies(actual map[string]*structs.Tally) {
	for t := range state.All[*structs.Tally](c.Reader) {
		actual[t.Namespace] = cmp.Or(actual[t.Namespace], &structs.Tally{Namespace: t.Namespace})
	}
	for _, namespace := range slices.Sorted(maps.Keys(actual)) {
		counted, want := c.Tally(namespace), actual[namespace]
		want.Evictions, want.NextEviction = counted.Evictions, counted.NextEviction
		for class := range want.Classes {
			// From may lag behind the oldest.
			want.Classes[class].From = min(want.Classes[class].From, counted.Classes[class].From)
		}
		if counted != *want {
			c.breach("a namespace's tally is %+v, but should be %+v", counted, *want)
		}
	}
}
