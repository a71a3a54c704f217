package runner

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// users are what the people of one seed do, and remember.
type users struct {
	mix               generate.Mix
	namespaces, names []string
	// habits holds each action as often as its weight.
	habits []action
	// submissions is how many more workflows they will make.
	submissions int
	requests    int
	accepted    map[structs.WorkflowID]bool
	// objects are those that they store, and edit as often as edits says. crons has the last edition of each CronWorkflow.
	objects []msg.ObjectRef
	edits   random.Percent
	crons   map[msg.ObjectRef]*spec.CronWorkflowSpec
	// settings is how often they change the parallelism of the cluster and of its namespaces.
	settings random.Percent
	// collected is the index up to which they were promised that finished workflows go to the archive.
	collected structs.Index
}

// action is something that a user does about a workflow, which it suits if that is or is not finished.
type action struct {
	weight   int
	finished bool
	do       func(*trial, *structs.Workflow)
}

var actions = []action{
	{1, false, func(t *trial, w *structs.Workflow) {
		t.request(msg.ShutdownEvent{WorkflowRef: w.Ref(), Strategy: random.Pick(t.Dice, structs.ShutdownStop, structs.ShutdownTerminate)})
	}},
	{1, false, func(t *trial, w *structs.Workflow) { t.request(msg.SuspendEvent{WorkflowRef: w.Ref()}) }},
	{2, false, func(t *trial, w *structs.Workflow) { t.request(msg.ResumeEvent{WorkflowRef: w.Ref()}) }},
	{1, false, func(t *trial, w *structs.Workflow) { t.request(msg.UnsuspendEvent{WorkflowRef: w.Ref()}) }},
	{2, false, (*trial).set},
	{3, false, func(t *trial, _ *structs.Workflow) { t.changeLimit() }},
	{1, false, func(t *trial, w *structs.Workflow) { t.request(msg.DeleteEvent{WorkflowRef: w.Ref()}) }},
	{1, true, func(t *trial, w *structs.Workflow) { t.request(msg.DeleteEvent{WorkflowRef: w.Ref()}) }},
	{3, true, (*trial).retry},
	{3, true, (*trial).retry},
	{2, true, (*trial).resubmit},
	{2, true, func(t *trial, _ *structs.Workflow) { t.request(msg.CollectEvent{}) }},
}

func newUsers(d random.Dice) users {
	u := users{
		mix: generate.NewMix(d), namespaces: []string{sim.Namespace}, names: []string{"v", "w"},
		submissions: d.Between(1, 3), accepted: map[structs.WorkflowID]bool{},
		settings: random.Pick[random.Percent](d, 0, 0, 0, 0, 5, 20),
		edits:    random.Pick[random.Percent](d, 0, 15, 40), crons: map[msg.ObjectRef]*spec.CronWorkflowSpec{},
	}
	switch {
	case u.mix.Wide > 0:
		u.submissions = 1
	case d.Roll(25 + 2*u.settings):
		u.namespaces, u.names = append(u.namespaces, "other"), u.names[:1]
	}
	if u.settings > 0 && u.mix.Wide == 0 {
		u.submissions += 2
	}
	for _, a := range actions {
		if d.Roll(60) {
			u.habits = append(u.habits, slices.Repeat([]action{a}, a.weight)...)
		}
	}
	return u
}

// act lets the users do the things of one tick.
func (t *trial) act() {
	if t.users.submissions > 0 && t.Roll(40) {
		t.submit()
	}
	if len(t.users.objects) > 0 && t.Roll(t.users.edits) {
		t.editObject()
	}
	if t.Roll(t.users.settings) {
		t.request(t.settings())
	}
	if len(t.users.habits) == 0 || !t.Roll(50-t.users.mix.Wide/4) {
		return
	}
	a, careless := random.Pick(t.Dice, t.users.habits...), t.Roll(10)
	var suitable []*structs.Workflow
	for header := range state.All[*structs.Workflow](t.world.View().Reader) {
		if careless || (header.Phase.Finished() == a.finished && !header.Deleting) {
			suitable = append(suitable, header)
		}
	}
	if len(suitable) > 0 {
		a.do(t, random.Pick(t.Dice, suitable...))
	}
}

// request sends a user's write. Only one with an ID may be repeated.
func (t *trial) request(event msg.Event) {
	if t.faults.Repeated == 0 || t.Roll(50) {
		t.send(event)
		return
	}
	t.users.requests++
	id := "request" + strconv.Itoa(t.users.requests)
	write := msg.Write{RequestID: id, Digest: id, Event: event}
	t.inbox, t.delayed = append(t.inbox, write), append(t.delayed, write)
}

// submit mostly takes a name that is free.
func (t *trial) submit() {
	t.users.submissions--
	w := generate.Workflow(t.Dice, t.users.mix)
	ref := structs.WorkflowRef{Namespace: random.Pick(t.Dice, t.users.namespaces...), Name: random.Pick(t.Dice, t.users.names...)}
	w.Metadata.Namespace, w.Metadata.Name = ref.Namespace, ref.Name
	if taken := t.world.View().WorkflowByName(ref); taken != nil && !taken.Phase.Finished() && t.Roll(95) {
		w.Metadata.Name, w.Metadata.GenerateName = "", "x-"
	}
	if event, linked := t.submission(w.Metadata, &w.Spec); linked {
		event.Replace = t.Roll(80)
		t.request(event)
	}
}

// submission links a spec as a server does, and reports whether the templates that it needs are stored.
func (t *trial) submission(metadata spec.ObjectMeta, source *spec.WorkflowSpec) (msg.SubmitEvent, bool) {
	event, err := library.Library{State: t.world.View().Reader, Namespace: metadata.Namespace}.Submission(metadata, source)
	if !t.oracle.Linking(metadata, source, event.Program) {
		t.fail("linking a spec gave the error %v, against the templates that are stored: %s", err, event.JSON)
	}
	if err != nil {
		t.note("template missing")
	}
	return event, err == nil
}

// resubmit runs a workflow again under a new name, carrying on from where it failed unless its templates have changed.
func (t *trial) resubmit(header *structs.Workflow) {
	if len(t.users.accepted) > 3 || header.Deleting {
		return
	}
	whole, err := archive.Whole(t.world.View(), header)
	t.must(err)
	stored, source := whole.Spec(header.ID), &spec.WorkflowSpec{}
	if stored.JSON == nil {
		return // a retry is bringing it back from the archive
	}
	t.must(json.Unmarshal(stored.JSON, source))
	metadata := spec.ObjectMeta{Namespace: header.Namespace, GenerateName: "again-", Labels: stored.Labels, Annotations: stored.Annotations}
	unchanged, linked := t.submission(metadata, source)
	if !linked {
		return
	}
	parameters := t.parameters()
	for _, p := range append(stored.Overrides(), parameters...) {
		source.SetParameter(p.Name, p.Text)
	}
	event, _ := t.submission(metadata, source)
	if header.Phase.Bad() && bytes.Equal(unchanged.Linked, stored.Linked) {
		event.Copy, err = archive.Copy(whole, header, t.world.PlanRows)
		t.must(err)
		event.Copy.NewParameters = len(parameters) > 0
	}
	t.request(event)
}

func (t *trial) retry(header *structs.Workflow) {
	event := msg.RetryEvent{WorkflowRef: header.Ref(), Parameters: t.parameters()}
	if header.Archived && t.Roll(50) {
		event.Name = header.Name
	}
	if t.Roll(30) || (header.Phase == structs.PhaseSucceeded && t.Roll(80)) {
		event.RestartSuccessful, event.Selector = t.Roll(90), t.selector()
	}
	t.request(event)
}

func (t *trial) parameters() []structs.NamedText {
	if t.Roll(70) {
		return nil
	}
	return []structs.NamedText{{Name: generate.Parameter, Text: random.Pick(t.Dice, "0", "1")}}
}

func (t *trial) selector() string {
	return random.Pick(t.Dice, "displayName="+random.Pick(t.Dice, generate.CallNames[:2]...),
		"templateName=t"+strconv.Itoa(t.IntN(3)), "phase=Succeeded", "phase=Running")
}

func (t *trial) set(header *structs.Workflow) {
	setting := structs.Setting{
		Selector: random.Pick(t.Dice, "phase=Running", t.selector()),
		Phase:    random.Pick(t.Dice, "", structs.PhaseSucceeded, structs.PhaseFailed), Message: "set by a user",
	}
	if t.Roll(t.users.mix.Values) {
		setting.Outputs = []structs.NamedText{{Name: generate.Output, Text: random.Pick(t.Dice, outputs...)}}
	}
	t.request(msg.SetEvent{WorkflowRef: header.Ref(), Setting: setting})
}

// semaphores are the locks whose limits can be set: the database's, and then the ConfigMap's.
var semaphores = []string{
	structs.LockName(generate.LockNamespace, structs.LockDatabase, generate.Pool),
	structs.LockName(generate.LockNamespace, structs.LockConfigMap, generate.Limits+"/"+generate.LimitKeys[0]),
	structs.LockName(generate.LockNamespace, structs.LockConfigMap, generate.Limits+"/"+generate.LimitKeys[1]),
}

func (t *trial) changeLimit() {
	switch {
	case t.users.mix.Locks == 0:
	case t.Roll(40):
		t.request(t.limits(0))
	default:
		t.request(msg.LimitEvent{Namespace: generate.LockNamespace, Lock: random.Pick(t.Dice, semaphores...), Limit: t.Between(0, 3)})
	}
}

// limits gives each semaphore of the ConfigMap a new limit.
func (t *trial) limits(least int) msg.ApplyEvent {
	c := &structs.ConfigMap{Namespace: generate.LockNamespace, Name: generate.Limits, Data: map[string]string{}}
	for _, key := range generate.LimitKeys {
		c.Data[key] = strconv.Itoa(t.Between(least, 2))
	}
	return msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{c}}
}

// settings sets some of the parallelism of the cluster, of all namespaces and of one.
func (t *trial) settings() msg.ApplyEvent {
	c := &structs.ConfigMap{Namespace: structs.SystemNamespace, Name: structs.SettingsName, Data: map[string]string{}}
	for _, key := range []string{structs.SettingParallelism, structs.SettingNamespaceParallelism, structs.SettingNamespaceParallelism + "." + sim.Namespace} {
		if t.Roll(60) {
			c.Data[key] = random.Pick(t.Dice, "0", "1", "1", "2", "3")
		}
	}
	return msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{c}}
}
