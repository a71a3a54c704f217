package server_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// answer is the outcome of any read.
type answer struct {
	reply any
	index structs.Index
	err   error
}

// body is the reply without its index.
func (a answer) body() any {
	body := reflect.New(reflect.TypeOf(a.reply).Elem()).Elem()
	body.Set(reflect.ValueOf(a.reply).Elem())
	body.FieldByName("QueryMeta").SetZero()
	return body.Interface()
}

// evicted stands for the error that answers a read of an evicted workflow.
type evicted struct {
	msg.QueryMeta
	Message string
}

type read func(context.Context, transport.Caller, msg.QueryOptions) answer

func reader[Request, Reply any](method transport.Method[Request, Reply], request Request) read {
	return func(ctx context.Context, peer transport.Caller, options msg.QueryOptions) answer {
		request := request
		field := reflect.ValueOf(&request).Elem()
		if field.Type() != reflect.TypeOf(options) {
			field = field.FieldByName("QueryOptions")
		}
		field.Set(reflect.ValueOf(options))
		reply, err := method.Call(ctx, peer, &request)
		if absent, ok := errors.AsType[*msg.Error](err); ok && absent.Meta != nil {
			return answer{reply: &evicted{Message: absent.Message}, index: absent.Meta.Index}
		} else if err != nil {
			return answer{err: err}
		}
		return answer{reply: reply, index: reflect.ValueOf(reply).Elem().FieldByName("QueryMeta").Interface().(msg.QueryMeta).Index}
	}
}

var (
	target    = servertest.Ref("target")
	inDefault = msg.ListRequest{Namespace: "default"}

	reads = map[string]read{
		"workflow":         reader(transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: target, Steps: true}),
		"latest":           reader(transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: servertest.Ref(structs.Latest), Steps: true}),
		"steps":            reader(transport.WorkflowSteps, msg.StepsRequest{WorkflowRef: target}),
		"allocations":      reader(transport.WorkflowAllocations, msg.StepsRequest{WorkflowRef: target}),
		"outline":          reader(transport.WorkflowOutline, msg.OutlineRequest{WorkflowRef: target, Fold: 1}),
		"sketch":           reader(transport.WorkflowSketch, msg.SketchRequest{WorkflowRef: target}),
		"latest sketch":    reader(transport.WorkflowSketch, msg.SketchRequest{WorkflowRef: servertest.Ref(structs.Latest)}),
		"archived sketch":  reader(transport.WorkflowSketch, msg.SketchRequest{WorkflowRef: archived("target")}),
		"step":             reader(transport.WorkflowStep, msg.StepRequest{WorkflowRef: target, Seq: 5}),
		"children":         reader(transport.WorkflowSteps, msg.StepsRequest{WorkflowRef: target, Parent: structs.EntrySeq}),
		"changes":          reader(transport.WorkflowChanges, msg.ChangesRequest{WorkflowRef: target}),
		"list":             reader(transport.WorkflowList, msg.WorkflowsRequest{ListRequest: inDefault}),
		"list of all":      reader(transport.WorkflowList, msg.WorkflowsRequest{ListRequest: msg.ListRequest{Namespace: "*"}}),
		"configmap":        reader(transport.ConfigMapGet, msg.ConfigMapRequest{NameRequest: msg.NameRequest{Namespace: "default", Name: "settings"}}),
		"configmaps":       reader(transport.ConfigMapList, inDefault),
		"nodes":            reader(transport.NodeList, inDefault),
		"live allocations": reader(transport.AllocationList, inDefault),
		"feed":             reader(transport.NodeFeed, msg.FeedRequest{Node: servertest.Node}),
		"check":            reader(transport.OperatorCheck, msg.QueryOptions{}),
		"job allocations":  reader(transport.WorkflowAllocations, msg.StepsRequest{WorkflowRef: target, Unpaged: true}),
		"why":              reader(transport.WorkflowWhy, msg.WhyRequest{WorkflowRef: target}),
		"lock":             reader(transport.LockGet, msg.LockRequest{NameRequest: msg.NameRequest{Namespace: "default", Name: "pool"}}),
		"locks":            reader(transport.LockList, inDefault),
		"archive":          reader(transport.WorkflowList, msg.WorkflowsRequest{ListRequest: inDefault, Archived: true}),
		"archive of all":   reader(transport.WorkflowList, msg.WorkflowsRequest{ListRequest: msg.ListRequest{Namespace: "*"}, Archived: true}),
		"archived":         reader(transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: archived("target"), Steps: true}),
		"archived, brief":  reader(transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: archived("target"), Brief: true}),
		"archived latest":  reader(transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: archived(structs.Latest), Steps: true}),
		"secrets":          reader(transport.SecretList, inDefault),
		"secret":           reader(transport.SecretGet, msg.NameRequest{Namespace: "default", Name: "settings"}),
		"archived steps":   reader(transport.WorkflowSteps, msg.StepsRequest{WorkflowRef: archived("target")}),
	}
)

// park starts a read and returns once it has answered or parked.
func park(ctx context.Context, c *servertest.Cluster, r read, options msg.QueryOptions) <-chan answer {
	answered := make(chan answer, 1)
	go func() { answered <- r(ctx, c.Methods(), options) }()
	synctest.Wait()
	return answered
}

func fresh(c *servertest.Cluster, r read) answer {
	a := r(c.T.Context(), c.Methods(), msg.QueryOptions{})
	if a.err != nil {
		c.T.Fatal(a.err)
	}
	return a
}

func parkAtPresent(c *servertest.Cluster, r read) <-chan answer {
	return park(c.T.Context(), c, r, msg.QueryOptions{Index: fresh(c, r).index})
}

func apply(c *servertest.Cluster, name, value string) {
	servertest.Call(c, transport.ObjectApply, msg.ApplyRequest{FileRequest: servertest.File(servertest.ConfigMap(name, value))})
}

func setLimit(c *servertest.Cluster, limit int) {
	servertest.Call(c, transport.LockSet, msg.LimitRequest{ObjectRequest: servertest.Object("default/Database/pool"), Limit: limit})
}

func restoreOwnSnapshot(c *servertest.Cluster) {
	taken := c.Raft().Snapshot()
	must(c.T, taken.Error())
	meta, content, err := taken.Open()
	must(c.T, err)
	must(c.T, c.Raft().Restore(meta, content, 0))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The rule: whenever a fresh request at an index would return at once, one parked there returns too, with the same body.
func TestParkedQueriesAgreeWithFreshOnes(t *testing.T) {
	testenv.Slow(t)
	synctest.Test(t, func(t *testing.T) {
		// Plans go one at a time, so that the rule is checked after each, the clean-up's included.
		turns := newTurnstile()
		c := servertest.Start(t, servertest.Config(t).WithHook(turns.hook))
		submit := func(metadata string) func() { return func() { c.Submit(servertest.FanOut(metadata, 2)) } }
		remove := func(name string) func() { return func() { c.Delete(name) } }
		endAll := func() { c.End(c.Live()...) }
		failAll := func() { c.Fail(c.Live()...) }
		act := func(method transport.Method[msg.ObjectRequest, msg.ActionReply], name string) func() {
			return func() { servertest.Call(c, method, servertest.Object(name)) }
		}
		retry := func() {
			servertest.Call(c, transport.WorkflowRetry, msg.RetryRequest{ObjectRequest: servertest.Object("target")})
		}
		story := []func(){
			func() { c.Register() },
			submit("name: target"),
			func() { c.Begin(c.Live()...) },
			submit("name: other"),
			submit("name: target, namespace: elsewhere"),
			endAll,
			remove("other"),
			func() { apply(c, "settings", "1") },
			func() { apply(c, "settings", "2") },
			remove("target"),
			submit("name: target"),
			endAll,
			func() { restoreOwnSnapshot(c) },
			act(transport.WorkflowStop, "target"),
			endAll,
			remove("target"),
			// With these neighbours, the deletion does not touch the node of memdb's tree that watches the absent key.
			submit("name: target-a"),
			submit("name: target-b"),
			submit("name: bystander"),
			submit("name: other"),
			remove("other"),
			func() { c.Submit(servertest.FanOut("name: target", 2*limits.PlanRows)) },
			remove(structs.Latest),
			endAll,
			endAll,
			c.Collect,

			// Locks and suspension.
			func() { setLimit(c, 1) },
			func() { c.Submit(servertest.Locking("name: other", 2)) },
			func() { c.Submit(servertest.Locking("name: target", 2)) },
			func() { c.Begin(c.Live()...) },
			act(transport.WorkflowSuspend, "target"),
			func() { setLimit(c, 3) },
			act(transport.WorkflowResume, "target"),
			remove("other"),
			failAll,
			failAll,

			// Into the archive and out of it, in several chunks.
			remove("target"),
			func() { c.Submit(servertest.FanOut("name: target", limits.PlanRows)) },
			submit("name: newer"),
			act(transport.WorkflowStop, "target"),
			failAll,
			retry,
			failAll,
			c.Collect,
			func() { restoreOwnSnapshot(c) },
			retry,
			failAll,
			c.Collect,
			func() {
				servertest.Call(c, transport.WorkflowResubmit, msg.ResubmitRequest{ObjectRequest: servertest.Object("target"), Memoized: true})
			},
			failAll,
			func() {
				servertest.Call(c, transport.WorkflowDelete, msg.ObjectRequest{Namespace: "default", Name: "target", Archived: true})
			},

			// A job, its replacement, and a time to live.
			func() { servertest.Call(c, transport.WorkflowSubmitJob, servertest.File(servertest.Job("target", 2))) },
			endAll,
			func() { servertest.Call(c, transport.WorkflowSubmitJob, servertest.File(servertest.Job("target", 3))) },
			act(transport.WorkflowStop, "target"),
			failAll,
			c.Collect,
			func() {
				c.Submit(servertest.FanOut("name: target", 1) + "  ttlStrategy: {secondsAfterCompletion: 60}\n")
			},
			failAll,
			nil,
			func() {
				if c.Get(target) != nil || c.Get(archived("target")) == nil {
					t.Error("the time to live has not moved the workflow to the archive")
				}
			},
			func() {
				servertest.Call(c, transport.ConfigMapDelete, msg.ObjectRequest{Namespace: "default", Name: "settings"})
			},
			func() { servertest.Call(c, transport.NodeLeave, msg.LeaveRequest{Node: servertest.Node}) },
		}

		woken := map[string]int{}
		check := func(chapter int, change func()) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			before, parked := map[string]answer{}, map[string]<-chan answer{}
			for name, r := range reads {
				before[name] = fresh(c, r)
				parked[name] = park(ctx, c, r, msg.QueryOptions{Index: before[name].index})
				if before[name].index == 0 || len(parked[name]) > 0 {
					t.Fatalf("%d, %s: index %d does not block", chapter, name, before[name].index)
				}
			}
			replaced := c.View().Watch(structs.ScopeNodes).Replaced
			change()
			synctest.Wait()
			for name, r := range reads {
				was, now := before[name], fresh(c, r)
				switch rose, returned := now.index > was.index, len(parked[name]) > 0; {
				case now.index < was.index:
					t.Errorf("%d, %s: the index fell from %d to %d", chapter, name, was.index, now.index)
				case !rose && !reflect.DeepEqual(now.body(), was.body()):
					t.Errorf("%d, %s: the answer changed and its index did not", chapter, name)
				case returned != (rose || isClosed(replaced)):
					t.Errorf("%d, %s: the index went from %d to %d, and the parked query returned: %v", chapter, name, was.index, now.index, returned)
				case rose:
					woken[name]++
					if got := <-parked[name]; !reflect.DeepEqual(got, r(ctx, c.Methods(), msg.QueryOptions{Index: was.index})) {
						t.Errorf("%d, %s: the parked query and a fresh one disagree", chapter, name)
					}
				}
			}
		}
		turns.close()
		for chapter, change := range story {
			if change == nil {
				// Time passes, until a timer has begun a pass.
				check(chapter, func() { time.Sleep(time.Minute) })
			} else {
				check(chapter, func() { go change() })
			}
			for turns.waiting() {
				check(chapter, turns.admit)
			}
		}
		turns.open()
		for name := range reads {
			if woken[name] == 0 {
				t.Errorf("the story never changed %s", name)
			}
		}
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestUnrelatedWritesWakeNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.New(t)
		c.Submit(servertest.FanOut("name: target", 1))
		c.Finish("target", c.End)
		c.Collect()
		setLimit(c, 1)
		c.Submit(servertest.FanOut("name: older", 2))
		older := c.Live()
		apply(c, "settings", "1")
		c.Submit(servertest.FanOut("name: target", 2))
		parked := map[string]<-chan answer{}
		for _, name := range []string{
			"workflow", "latest", "steps", "allocations", "job allocations", "outline", "changes", "configmaps",
			"locks", "archive", "archived", "archived latest", "archived steps",
		} {
			parked[name] = parkAtPresent(c, reads[name])
		}
		expectParked := func(after string) {
			synctest.Wait()
			for name, answered := range parked {
				if len(answered) > 0 {
					t.Errorf("%s woke %s", after, name)
				}
			}
		}

		c.End(older...)
		expectParked("an older workflow's progress")
		parked["list"] = parkAtPresent(c, reads["list"])
		c.Submit(servertest.FanOut("name: target, namespace: elsewhere", 2))
		expectParked("another namespace")
		// A deletion may change what @latest means.
		delete(parked, "latest")
		delete(parked, "list")
		c.Delete("older")
		expectParked("a deletion")
		servertest.Call(c, transport.WorkflowTerminate, msg.ObjectRequest{Namespace: "elsewhere", Name: "target"})
		c.Fail(slices.DeleteFunc(c.Live(), func(a *structs.Allocation) bool { return !a.Stop })...)
		c.Collect()
		if c.Get(structs.WorkflowRef{Namespace: "elsewhere", Name: "target", Archived: true}) == nil {
			t.Error("nothing was collected")
		}
		expectParked("another namespace's archive")
	})
}

func TestWaitsEnd(t *testing.T) {
	code := func(want msg.Code) func(answer) bool {
		return func(a answer) bool { return a.err != nil && msg.CodeOf(a.err) == want }
	}
	succeeds := func(a answer) bool { return a.err == nil && a.index == structs.FirstIndex }
	type scene struct {
		*servertest.Cluster
		disconnect func()
	}
	for name, test := range map[string]struct {
		options msg.QueryOptions
		cause   func(scene)
		want    func(answer) bool
		after   time.Duration
	}{
		"timeout":         {options: msg.QueryOptions{Wait: time.Second}, want: succeeds, after: time.Second},
		"default timeout": {want: succeeds, after: limits.DefaultQueryWait},
		"longest timeout": {options: msg.QueryOptions{Wait: time.Hour}, want: succeeds, after: limits.MaxQueryWait},
		"disconnect":      {cause: func(s scene) { s.disconnect() }, want: func(a answer) bool { return errors.Is(a.err, context.Canceled) }},
		"shutdown":        {cause: func(s scene) { must(s.T, s.Shutdown()) }, want: code(msg.CodeUnavailable)},
		"stale, shutdown": {options: msg.QueryOptions{Stale: true}, cause: func(s scene) { must(s.T, s.Shutdown()) }, want: code(msg.CodeUnavailable)},
		"lost leadership": {cause: func(s scene) { depose(s.Cluster) }, want: code(msg.CodeUnavailable), after: transport.RetryWindow},
		"stale, lost leadership": {
			options: msg.QueryOptions{Stale: true}, cause: func(s scene) { depose(s.Cluster) }, want: succeeds, after: limits.DefaultQueryWait,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := servertest.New(t)
				ctx, disconnect := context.WithCancel(t.Context())
				defer disconnect()
				test.options.Index = structs.FirstIndex
				start, answered := time.Now(), park(ctx, c, reads["workflow"], test.options)
				if test.cause != nil {
					test.cause(scene{c, disconnect})
				}
				got := <-answered
				if took := time.Since(start); !test.want(got) || took < test.after || took > test.after+2*time.Second {
					t.Errorf("got %+v after %v", got, took)
				}
			})
		})
	}
}

// depose adds a voter at an address that cannot be dialled, so that the leader loses its quorum.
func depose(c *servertest.Cluster) {
	c.Raft().AddVoter("absent", "no port", 0, 0)
	synctest.Wait()
}

func TestDeposedLeaderAnswersOnlyStaleReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.New(t)
		depose(c)
		// It still takes itself for the leader, but no quorum says so.
		if c.Raft().State() != raft.Leader {
			t.Fatal("the leader has stepped down already")
		}
		request := servertest.File(servertest.FanOut("name: target", 1))
		written := make(chan error)
		go func() {
			_, err := transport.WorkflowSubmit.Call(t.Context(), c.Methods(), &request)
			written <- err
		}()
		if got := reads["nodes"](t.Context(), c.Methods(), msg.QueryOptions{}); msg.CodeOf(got.err) != msg.CodeUnavailable {
			t.Errorf("a default read gave %+v", got)
		}
		if err := <-written; msg.CodeOf(err) != msg.CodeOutcomeUnknown {
			t.Errorf("a write in flight gave %v", err)
		}

		synctest.Wait()
		if _, err := transport.WorkflowSubmit.Call(t.Context(), c.Methods(), &request); msg.CodeOf(err) != msg.CodeUnavailable {
			t.Errorf("a later write gave %v", err)
		}
		page := servertest.Call(c, transport.NodeList, msg.ListRequest{Namespace: "default", QueryOptions: msg.QueryOptions{Stale: true}})
		if !slices.ContainsFunc(page.Items, func(n *structs.Node) bool { return n.ID == servertest.Node }) || page.KnownLeader || c.Health() == nil {
			t.Errorf("a stale read gave %+v, and the health is %v", page, c.Health())
		}
	})
}

// archived names a workflow in the default namespace's archive.
func archived(name string) structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: "default", Name: name, Archived: true}
}

func TestAWorkflowIsLargeByItsWholeValues(t *testing.T) {
	c := servertest.New(t)
	// Each item's input is a value of its own, of which all but a few bytes are stored once.
	c.Submit(strings.Replace(servertest.Sharing("w", 50, 100<<10), `value: "{{workflow`, `value: "{{item}}{{workflow`, 1))
	c.AwaitSteps("w", 50)
	reply := servertest.Call(c, transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: servertest.Ref("w"), Steps: true, UnlessLarge: true})
	if !reply.Large {
		t.Error("50 values of 100 KiB came in one message")
	}
}
