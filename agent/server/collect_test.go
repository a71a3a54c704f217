package server_test

import (
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Each way for a workflow to go must wake a query on its allocations, however many they are, with an empty list.
func TestEveryRemovalWakesParkedQueries(t *testing.T) {
	for name, test := range map[string]struct {
		ttl       string
		retention structs.Retention
		remove    func(*servertest.Cluster)
		after     time.Duration
	}{
		"gc":               {remove: (*servertest.Cluster).Collect},
		"delete":           {remove: func(c *servertest.Cluster) { c.Delete("target") }},
		"ttl":              {ttl: "  ttlStrategy: {secondsAfterSuccess: 30}\n", after: 30 * time.Second},
		"retention by age": {retention: structs.Retention{Age: time.Minute}, after: time.Minute},
		"retention by count": {retention: structs.Retention{Count: 1}, remove: func(c *servertest.Cluster) {
			c.Submit(servertest.FanOut("name: newer", 1))
			c.Finish("newer", c.End)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := servertest.Config(t)
				config.Retention = test.retention
				c := servertest.Start(t, config)
				c.Register()
				c.Submit(servertest.FanOut("name: target", limits.PlanRows) + test.ttl)
				c.Finish("target", c.End)
				start, before := time.Now(), fresh(c, reads["job allocations"])
				parked := parkAtPresent(c, reads["job allocations"])
				if test.remove != nil {
					test.remove(c)
				}
				got := <-parked
				if took := time.Since(start); got.err != nil || got.index <= before.index || took != test.after {
					t.Fatalf("after %v at index %d: %+v", took, before.index, got)
				}
				if left := got.reply.(*msg.StepsReply).Items; len(left) != 0 || !reflect.DeepEqual(got.body(), fresh(c, reads["job allocations"]).body()) {
					t.Errorf("the parked query has %d allocations, or differs from a fresh one", len(left))
				}
			})
		})
	}
}

// An index made from the surviving rows would fall here: the last row goes, and then every record that it was there.
func TestIndexesOutliveEveryTraceOfAWorkflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := servertest.Config(t)
		config.Retention = structs.Retention{Age: time.Hour, ArchiveAge: time.Hour}
		c := servertest.Start(t, config)
		c.Register()
		request := servertest.File(servertest.FanOut("name: target", 1))
		request.RequestID = "once"
		id := servertest.Call(c, transport.WorkflowSubmit, request).Workflow.Header.ID
		c.Finish("target", c.End)

		last := map[string]answer{}
		for _, age := range []time.Duration{0, time.Hour, time.Hour, limits.RequestIDAge} {
			time.Sleep(age)
			synctest.Wait()
			for name, r := range reads {
				was, now := last[name], fresh(c, r)
				if now.index < was.index || now.index == was.index && !reflect.DeepEqual(now.body(), was.body()) {
					t.Errorf("%s went from %+v to %+v", name, was, now)
				}
				last[name] = now
			}
		}
		if c.View().Workflow(id) != nil || c.View().Request("default", "once") != nil {
			t.Error("the workflow has left a trace")
		}
	})
}

func TestEmptyClusterGivesAnIndexThatBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.Start(t, servertest.Config(t))
		for name, r := range reads {
			if index := fresh(c, r).index; index == 0 || len(parkAtPresent(c, r)) > 0 {
				t.Errorf("%s: index %d does not block", name, index)
			}
		}
	})
}

// A query has one watch whatever its answer's size, so a huge answer does not make it a coarser one.
func TestLargeAnswersAreWatchedAsNarrowlyAsSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks = 2500
		c := servertest.New(t)
		c.Submit(servertest.FanOut("name: target", tasks))
		c.Finish("target", c.End)
		if got := len(fresh(c, reads["job allocations"]).reply.(*msg.StepsReply).Items); got != tasks+1 {
			t.Fatalf("there are %d allocations", got)
		}
		parked := []<-chan answer{parkAtPresent(c, reads["job allocations"]), parkAtPresent(c, reads["workflow"])}
		c.Submit(servertest.FanOut("name: other", 2))
		c.Finish("other", c.End)
		c.Delete("other")
		synctest.Wait()
		if len(parked[0])+len(parked[1]) > 0 {
			t.Error("another workflow's ctx woke a query")
		}
		c.Collect()
		synctest.Wait()
		if len(parked[0])+len(parked[1]) != 2 {
			t.Error("the collection left a query parked")
		}
	})
}
