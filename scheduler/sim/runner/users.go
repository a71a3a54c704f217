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

// users is the behaviour and the memory of one seed's users.
type users struct {
	mix generate.Mix
	// namespaces and names are what they call their workflows. There are few, so that names collide.
	namespaces, names []string
	// actions has the actions that they take, each as many times as its weight.
	actions []action
	// submissions is how many more workflows they will submit, and requests how many request IDs they have used.
	submissions, requests int
	accepted              map[structs.WorkflowID]bool
	// objects are the objects that they store. crons has the latest spec of each CronWorkflow among them.
	objects []msg.ObjectRef
	crons   map[msg.ObjectRef]*spec.CronWorkflowSpec
	// edits is how often they edit an object, and settings how often they change the parallelism settings.
	edits, settings random.Percent
	// collected is the index of the last acknowledged collection. Workflows that had finished by then must reach the archive.
	collected structs.Index
}

// action is something that a user does to a workflow. It is meant for a finished workflow if finished is set, and else for a running one.
type action struct {
	weight   int
	finished bool
	do       func(*simulation, *structs.Workflow)
}

// allActions are the actions that a seed picks from. Retry is listed twice so that fewer seeds leave it out.
var allActions = []action{
	{1, false, func(s *simulation, w *structs.Workflow) {
		s.request(msg.ShutdownEvent{WorkflowRef: w.Ref(), Strategy: random.Pick(s.Source, structs.ShutdownStop, structs.ShutdownTerminate)})
	}},
	{1, false, func(s *simulation, w *structs.Workflow) { s.request(msg.SuspendEvent{WorkflowRef: w.Ref()}) }},
	{2, false, func(s *simulation, w *structs.Workflow) { s.request(msg.ResumeEvent{WorkflowRef: w.Ref()}) }},
	{1, false, func(s *simulation, w *structs.Workflow) { s.request(msg.UnsuspendEvent{WorkflowRef: w.Ref()}) }},
	{2, false, (*simulation).setSuspendStep},
	{3, false, func(s *simulation, _ *structs.Workflow) { s.changeLimit() }},
	{1, false, func(s *simulation, w *structs.Workflow) { s.request(msg.DeleteEvent{WorkflowRef: w.Ref()}) }},
	{1, true, func(s *simulation, w *structs.Workflow) { s.request(msg.DeleteEvent{WorkflowRef: w.Ref()}) }},
	{3, true, (*simulation).retry},
	{3, true, (*simulation).retry},
	{2, true, (*simulation).resubmit},
	{2, true, func(s *simulation, _ *structs.Workflow) { s.request(msg.CollectEvent{}) }},
}

func newUsers(d random.Source) users {
	u := users{
		mix: generate.NewMix(d), namespaces: []string{sim.Namespace}, names: []string{"v", "w"},
		submissions: d.Between(1, 3), accepted: map[structs.WorkflowID]bool{},
		settings: random.Pick[random.Percent](d, 0, 0, 0, 0, 5, 20),
		edits:    random.Pick[random.Percent](d, 0, 15, 40), crons: map[msg.ObjectRef]*spec.CronWorkflowSpec{},
	}
	switch {
	case u.mix.WideLoops > 0:
		u.submissions = 1
	case d.Chance(25 + 2*u.settings):
		u.namespaces, u.names = append(u.namespaces, "other"), u.names[:1]
	}
	if u.settings > 0 && u.mix.WideLoops == 0 {
		u.submissions += 2
	}
	for _, a := range allActions {
		if d.Chance(60) {
			u.actions = append(u.actions, slices.Repeat([]action{a}, a.weight)...)
		}
	}
	return u
}

// actAsUsers takes the users' actions of one tick.
func (s *simulation) actAsUsers() {
	if s.users.submissions > 0 && s.Chance(40) {
		s.submit()
	}
	if len(s.users.objects) > 0 && s.Chance(s.users.edits) {
		s.editObject()
	}
	if s.Chance(s.users.edits) {
		s.editCache()
	}
	if s.Chance(s.users.settings) {
		s.request(s.randomSettings())
	}
	if len(s.users.actions) == 0 || !s.Chance(50-s.users.mix.WideLoops/4) {
		return
	}
	a := random.Pick(s.Source, s.users.actions...)
	// A careless user also acts on workflows in the wrong phase.
	careless := s.Chance(10)
	var suitable []*structs.Workflow
	for header := range state.All[*structs.Workflow](s.world.View().Reader) {
		if careless || (header.Phase.Finished() == a.finished && !header.Deleting) {
			suitable = append(suitable, header)
		}
	}
	if len(suitable) > 0 {
		a.do(s, random.Pick(s.Source, suitable...))
	}
}

// request sends a user's write. If the seed repeats messages, it may give the write a request ID and send it again later.
func (s *simulation) request(event msg.Event) {
	if s.faults.Repeated == 0 || s.Chance(50) {
		s.send(event)
		return
	}
	s.users.requests++
	id := "request" + strconv.Itoa(s.users.requests)
	write := msg.Write{RequestID: id, Digest: id, Event: event}
	s.inbox, s.delayed = append(s.inbox, write), append(s.delayed, write)
}

// submit submits a new workflow. It rarely uses the name of one that is still running.
func (s *simulation) submit() {
	s.users.submissions--
	w := generate.Workflow(s.Source, s.users.mix)
	ref := structs.WorkflowRef{Namespace: random.Pick(s.Source, s.users.namespaces...), Name: random.Pick(s.Source, s.users.names...)}
	w.Metadata.Namespace, w.Metadata.Name = ref.Namespace, ref.Name
	if taken := s.world.View().WorkflowByName(ref); taken != nil && !taken.Phase.Finished() && s.Chance(95) {
		w.Metadata.Name, w.Metadata.GenerateName = "", "x-"
	}
	if event, linked := s.link(w.Metadata, &w.Spec); linked {
		event.Replace = s.Chance(80)
		s.request(event)
	}
}

// link links a spec as a server does, and reports whether the templates that it needs are stored.
func (s *simulation) link(metadata spec.ObjectMeta, source *spec.WorkflowSpec) (msg.SubmitEvent, bool) {
	event, err := library.Library{State: s.world.View().Reader, Namespace: metadata.Namespace}.Submission(metadata, source)
	resolved := s.oracle.OnLink(metadata, source, event.Program)
	if resolved != (event.Program != nil) {
		s.fail("linking a spec gave the error %v, against the templates that are stored: %s", err, event.JSON)
	}
	if err != nil {
		s.note("template missing")
	}
	return event, err == nil
}

// resubmit runs a workflow again under a new name. A failed one is memoized, unless its stored templates have changed.
func (s *simulation) resubmit(header *structs.Workflow) {
	if len(s.users.accepted) > 3 || header.Deleting {
		return
	}
	whole, err := archive.Whole(s.world.View(), header)
	s.check(err)
	stored, source := whole.Spec(header.ID), &spec.WorkflowSpec{}
	if stored.JSON == nil {
		return // A retry is bringing it back from the archive.
	}
	s.check(json.Unmarshal(stored.JSON, source))
	metadata := spec.ObjectMeta{Namespace: header.Namespace, GenerateName: "again-", Labels: stored.Labels, Annotations: stored.Annotations}
	unchanged, linked := s.link(metadata, source)
	if !linked {
		return
	}
	parameters := s.randomParameters()
	for _, p := range append(stored.Overrides(), parameters...) {
		source.SetParameter(p.Name, p.Text)
	}
	event, _ := s.link(metadata, source)
	if header.Phase.Bad() && bytes.Equal(unchanged.Linked, stored.Linked) {
		event.Copy, err = archive.Copy(whole, header, s.world.PlanRows)
		s.check(err)
		event.Copy.NewParameters = len(parameters) > 0
	}
	s.request(event)
}

func (s *simulation) retry(header *structs.Workflow) {
	event := msg.RetryEvent{WorkflowRef: header.Ref(), Parameters: s.randomParameters()}
	if header.Archived && s.Chance(50) {
		event.Name = header.Name
	}
	if s.Chance(30) || (header.Phase == structs.PhaseSucceeded && s.Chance(80)) {
		event.RestartSuccessful, event.Selector = s.Chance(90), s.randomSelector()
	}
	s.request(event)
}

func (s *simulation) randomParameters() []structs.NamedText {
	if s.Chance(70) {
		return nil
	}
	return []structs.NamedText{{Name: generate.Parameter, Text: random.Pick(s.Source, "0", "1")}}
}

func (s *simulation) randomSelector() string {
	return random.Pick(s.Source, "displayName="+random.Pick(s.Source, generate.CallNames[:2]...),
		"templateName=t"+strconv.Itoa(s.IntN(3)), "phase=Succeeded", "phase=Running")
}

func (s *simulation) setSuspendStep(header *structs.Workflow) {
	setting := structs.Setting{
		Selector: random.Pick(s.Source, "phase=Running", s.randomSelector()),
		Phase:    random.Pick(s.Source, "", structs.PhaseSucceeded, structs.PhaseFailed), Message: "set by a user",
	}
	if s.Chance(s.users.mix.Values) {
		setting.Outputs = []structs.NamedText{{Name: generate.Output, Text: random.Pick(s.Source, outputs...)}}
	}
	s.request(msg.SetEvent{WorkflowRef: header.Ref(), Setting: setting})
}

// semaphores are the locks whose limits can be set: the database's, and then the ConfigMap's.
var semaphores = []string{
	structs.LockName(generate.LockNamespace, structs.LockDatabase, generate.Pool),
	structs.LockName(generate.LockNamespace, structs.LockConfigMap, generate.Limits+"/"+generate.LimitKeys[0]),
	structs.LockName(generate.LockNamespace, structs.LockConfigMap, generate.Limits+"/"+generate.LimitKeys[1]),
}

func (s *simulation) changeLimit() {
	if s.users.mix.Locks == 0 {
		return
	}
	if s.Chance(40) {
		s.request(s.randomLimits(0))
	} else {
		s.request(msg.LimitEvent{Namespace: generate.LockNamespace, Lock: random.Pick(s.Source, semaphores...), Limit: s.Between(0, 3)})
	}
}

// randomLimits returns the event that gives each ConfigMap semaphore a new limit of at least least.
func (s *simulation) randomLimits(least int) msg.ApplyEvent {
	c := &structs.ConfigMap{Namespace: generate.LockNamespace, Name: generate.Limits, Data: map[string]string{}}
	for _, key := range generate.LimitKeys {
		c.Data[key] = strconv.Itoa(s.Between(least, 2))
	}
	return msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{c}}
}

// randomSettings returns the event that sets some of the parallelism settings: of the cluster, of all namespaces, and of one.
func (s *simulation) randomSettings() msg.ApplyEvent {
	c := &structs.ConfigMap{Namespace: structs.SystemNamespace, Name: structs.SettingsName, Data: map[string]string{}}
	for _, key := range []string{structs.SettingParallelism, structs.SettingNamespaceParallelism, structs.SettingNamespaceParallelism + "." + sim.Namespace} {
		if s.Chance(60) {
			c.Data[key] = random.Pick(s.Source, "0", "1", "1", "2", "3")
		}
	}
	return msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{c}}
}
