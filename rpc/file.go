package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// file is a request's file after it has been parsed and found to have no errors.
type file struct {
	*manifest.Bundle
	name      string
	namespace string
	// request is nil for a resubmitted workflow, which comes from the state.
	request *msg.FileRequest
	// sourceTemplates are the templates that such a workflow was first submitted with.
	sourceTemplates []*structs.Object
	view            *state.View
	// defaults are those of the file's settings, or else the cluster's. They are nil without a request.
	defaults func() (*spec.WorkflowSpec, error)
	caller   caller
}

// fileReader parses a request's file in one format.
type fileReader func(*msg.FileRequest, manifest.Options) *manifest.Bundle

func readManifest(r *msg.FileRequest, options manifest.Options) *manifest.Bundle {
	options.Purpose, options.FailFastStrategy = manifest.Run, r.FailFastStrategy
	return manifest.Load([]manifest.Source{{Name: r.File, Data: r.Data}}, options)
}

// readObjects is readManifest for an apply, which skips the file's workflows.
func readObjects(r *msg.FileRequest, options manifest.Options) *manifest.Bundle {
	options.SkipWorkflows = true
	return readManifest(r, options)
}

// parse reads a request's file with read, and turns it into an event with eventOf. It holds a parser slot meanwhile.
func parse[E msg.Event](ctx context.Context, e *endpoints, r *msg.FileRequest, read fileReader, eventOf func(file) (E, error)) (event E, warnings []msg.Fault, err error) {
	err = cmp.Or(checkNamespace(r.Namespace), checkStrategy(r.FailFastStrategy), tooLarge(limits.RequestBytes.Check("the file", len(r.Data))))
	if err != nil {
		return event, nil, err
	}
	release, err := e.parsers.acquire(ctx, len(r.Data))
	if err != nil {
		return event, nil, err
	}
	defer release()
	f := file{name: r.File, namespace: r.Namespace, request: r, view: e.Store.View(), caller: callerOf(ctx)}
	f.load(read, f.view.Settings())
	for _, m := range f.ConfigMaps {
		if cmp.Or(m.Metadata.Namespace, r.Namespace) == structs.SystemNamespace && m.Metadata.Name == structs.SettingsName {
			f.load(read, m.Data)
			// Report faulty settings first, since they may be the cause of a workflow's faults.
			if _, err := f.defaults(); err != nil {
				return event, nil, f.refuse("%v", err)
			}
			break
		}
	}
	if err := refusalOf(f.Bundle); err != nil {
		return event, nil, err
	}
	event, err = eventOf(f)
	if err != nil {
		// A deposed leader may lack the newest templates, so only a confirmed leader may refuse the file.
		_, deposed := e.Leader.Confirm(ctx)
		err = cmp.Or(deposed, err)
	}
	return event, msgFaults(f.Warnings()), err
}

// load parses the request's file with the workflow defaults of some settings.
func (f *file) load(read fileReader, settings map[string]string) {
	f.defaults = sync.OnceValues(func() (*spec.WorkflowSpec, error) { return library.DefaultsOf(settings) })
	f.Bundle = read(f.request, f.options(nil))
}

func (f file) options(templates spec.Library) manifest.Options {
	defaults, _ := f.defaults() // Linking reports faulty defaults. They must not block the apply that corrects them.
	return manifest.Options{Library: templates, Defaults: defaults}
}

// refusalOf returns one error with all of a bundle's faults, or nil if it has none.
func refusalOf(bundle *manifest.Bundle) error {
	faults := bundle.Errors()
	if len(faults) == 0 {
		return nil
	}
	lines := make([]string, len(faults))
	for i, fault := range faults {
		lines[i] = fault.String()
	}
	return &msg.Error{Code: msg.CodeInvalid, Message: strings.Join(lines, "\n"), Faults: msgFaults(faults)}
}

func msgFaults(found []manifest.Fault) (all []msg.Fault) {
	for _, f := range found {
		all = append(all, msg.Fault{File: f.File, Line: f.Line, Column: f.Column, Message: f.Message})
	}
	return all
}

// refuse reports a fault of the file as a whole.
func (f file) refuse(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return &msg.Error{Code: msg.CodeInvalid, Message: f.name + ": " + message, Faults: []msg.Fault{{File: f.name, Message: message}}}
}

// submission returns the event that starts the file's one workflow.
func (f file) submission() (event msg.SubmitEvent, err error) {
	if len(f.Workflows) != 1 {
		return event, f.refuse("a submission needs exactly one Workflow, and the file has %d", len(f.Workflows))
	}
	events, err := f.submissions()
	if err != nil {
		return event, err
	}
	return events[0], nil
}

// submissions returns an event for each of the file's workflows, of which there must be at least one. The
// workflows must share a namespace, and objects that name none go there too.
func (f file) submissions() ([]msg.SubmitEvent, error) {
	namespace := cmp.Or(f.Workflows[0].Metadata.Namespace, f.namespace)
	if err := spec.ValidNamespace(namespace); err != nil {
		return nil, f.refuse("%v", err)
	}
	if slices.ContainsFunc(f.Workflows, func(w *spec.Workflow) bool { return cmp.Or(w.Metadata.Namespace, f.namespace) != namespace }) {
		return nil, f.refuse("the Workflows are in several namespaces")
	}
	others, err := f.objects(namespace)
	others.CreateOnly = f.request == nil || !f.request.Apply
	// Check rights now: the errors below could reveal the namespace's templates and Secrets.
	err = cmp.Or(err, f.caller.needs(structs.RightSubmit, namespace), f.caller.mayApply(others))
	if err != nil {
		return nil, err
	}
	templates := library.Library{State: f.view.Reader, Namespace: namespace, Given: slices.Concat(others.Objects, f.sourceTemplates), Defaults: f.defaults}
	if err := f.checkReferences(templates); err != nil {
		return nil, err
	}
	events := make([]msg.SubmitEvent, len(f.Workflows))
	for i, workflow := range f.Workflows {
		event, err := templates.Submission(workflow.Metadata, &workflow.Spec)
		if _, exceeded := errors.AsType[*limits.ExceededError](err); exceeded {
			return nil, msg.Errorf(msg.CodeTooLarge, "%s: %v", f.name, err)
		} else if err != nil {
			return nil, f.refuse("%v", err)
		}
		event.ConfigMaps, event.Secrets, event.Objects, event.Apply = others.ConfigMaps, others.Secrets, others.Objects, !others.CreateOnly
		events[i] = event
	}
	if len(others.ConfigMaps) > 0 {
		uses := apply.Uses(events)
		for i := range events {
			events[i].Uses = uses
		}
	}
	return events, nil
}

// checkReferences validates the file again, against the templates of the workflows' namespace,
// which the first reading did not know. The new warnings replace the old.
func (f file) checkReferences(templates library.Library) error {
	if f.request == nil || !slices.ContainsFunc(f.Workflows, func(w *spec.Workflow) bool { return w.Spec.Borrows() }) {
		return nil
	}
	options := f.options(templates)
	options.OnlyWorkflowsRun = true
	f.Faults = readManifest(f.request, options).Faults
	return refusalOf(f.Bundle)
}

// applyEvent returns the event that stores the file's objects.
func (f file) applyEvent() (event msg.ApplyEvent, err error) {
	event, err = f.objects(f.namespace)
	if err == nil && len(event.ConfigMaps)+len(event.Secrets)+len(event.Objects) == 0 {
		return event, f.refuse("the file has nothing to apply; a Workflow is started with submit")
	}
	return event, err
}

// smallFileBytes is the size up to which a file counts as small.
const smallFileBytes = 256 << 10

// parserSlots bounds how many files are parsed at once. A file can take a hundred times its size in memory,
// so large ones go one at a time, and small ones do not wait for them.
type parserSlots struct{ small, large *semaphore.Weighted }

func newParserSlots() parserSlots {
	return parserSlots{small: semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0)))), large: semaphore.NewWeighted(1)}
}

// acquire waits for the turn of a file of some size.
func (p parserSlots) acquire(ctx context.Context, fileBytes int) (release func(), err error) {
	slots := p.small
	if fileBytes > smallFileBytes {
		slots = p.large
	}
	return func() { slots.Release(1) }, slots.Acquire(ctx, 1)
}

// objectCollector turns a file's objects into the rows of an ApplyEvent, and remembers the first fault.
type objectCollector struct {
	file
	msg.ApplyEvent
	defaultNamespace string
	seen             map[msg.ObjectRef]bool
	bytes            int
	err              error
}

// objects returns the rows of the file's objects other than workflows. Those that name no namespace go to defaultNamespace.
func (f file) objects(defaultNamespace string) (msg.ApplyEvent, error) {
	c := &objectCollector{file: f, defaultNamespace: defaultNamespace, seen: map[msg.ObjectRef]bool{}}
	for _, m := range f.ConfigMaps {
		c.addConfigMap(m)
	}
	for _, s := range f.Secrets {
		row := &structs.Secret{
			Namespace: c.declare(spec.KindSecret, s.Metadata), Name: s.Metadata.Name,
			Labels: s.Metadata.Labels, Annotations: s.Metadata.Annotations, Type: s.Type, Data: s.Values(),
		}
		c.Secrets = append(c.Secrets, row)
		c.bytes += row.Bytes()
	}
	for _, t := range f.WorkflowTemplates {
		c.add(spec.KindWorkflowTemplate, t.Metadata, &t.Spec)
	}
	for _, t := range f.ClusterWorkflowTemplates {
		c.add(spec.KindClusterWorkflowTemplate, t.Metadata, &t.Spec)
	}
	for _, cron := range f.CronWorkflows {
		c.add(spec.KindCronWorkflow, cron.Metadata, &cron.Spec)
	}
	for _, claim := range f.PersistentVolumeClaims {
		c.add(spec.KindPersistentVolumeClaim, claim.Metadata, &claim.Spec)
	}
	// The objects are committed in one plan, which bounds their number and size.
	exceeded := cmp.Or(limits.FileObjects.Check("the number of objects", len(c.seen)), limits.RequestBytes.Check("the data of the objects", c.bytes))
	if exceeded != nil {
		c.fail(msg.Errorf(msg.CodeTooLarge, "%s: %v", f.name, exceeded))
	}
	return c.ApplyEvent, c.err
}

func (c *objectCollector) fail(err error) { c.err = cmp.Or(c.err, err) }

// declare checks that an object's name is valid and is not used twice in the file. It returns the object's namespace.
func (c *objectCollector) declare(kind string, m spec.ObjectMeta) string {
	in := cmp.Or(m.Namespace, c.defaultNamespace)
	if bad := cmp.Or(spec.ValidNamespace(in), spec.ValidName(m.Name)); bad != nil {
		c.fail(c.refuse("in a %s: %v", kind, bad))
	}
	ref := objectRef(kind, in, m.Name)
	if c.seen[ref] {
		c.fail(c.refuse("the %s %q is there twice", kind, m.Name))
	}
	c.seen[ref] = true
	return ref.Namespace
}

func (c *objectCollector) addConfigMap(m *spec.ConfigMap) {
	row := &structs.ConfigMap{
		Namespace: c.declare(spec.KindConfigMap, m.Metadata), Name: m.Metadata.Name,
		Labels: m.Metadata.Labels, Annotations: m.Metadata.Annotations, Data: m.Data, BinaryData: m.BinaryValues(),
	}
	// Once stored, faulty settings would make every submission fail.
	if row.IsSettings() {
		if err := library.CheckSettings(row); err != nil {
			c.fail(c.refuse("%v", err))
		}
	}
	c.ConfigMaps = append(c.ConfigMaps, row)
	c.bytes += row.Bytes()
}

// add adds an object of a kind whose spec is stored as JSON.
func (c *objectCollector) add(kind string, m spec.ObjectMeta, content any) {
	text, err := json.Marshal(content)
	if err != nil {
		c.fail(c.refuse("in the %s %q: %v", kind, m.Name, err))
	}
	row := &structs.Object{Kind: kind, Namespace: c.declare(kind, m), Name: m.Name, Labels: m.Labels, Annotations: m.Annotations, JSON: text}
	c.Objects = append(c.Objects, row)
	c.bytes += len(text)
}

// mayApply returns nil if the caller may store each of a file's objects. Creating needs the right submit, and updating needs admin.
func (c caller) mayApply(objects msg.ApplyEvent) (err error) {
	right := structs.RightAdmin
	if objects.CreateOnly {
		right = structs.RightSubmit
	}
	for _, m := range objects.ConfigMaps {
		err = cmp.Or(err, c.needs(right, m.Namespace))
	}
	for _, s := range objects.Secrets {
		err = cmp.Or(err, c.needs(right, s.Namespace))
	}
	for _, o := range objects.Objects {
		err = cmp.Or(err, c.needs(right, cmp.Or(o.Namespace, structs.AllNamespaces)))
	}
	return err
}

// leftAloneWarnings warns of each stored object that still differs from the file's after a write.
func leftAloneWarnings(file string, changes []structs.ObjectChange) (warnings []msg.Fault) {
	const remedy = "; `apply` or `submit --apply` updates it"
	for _, c := range changes {
		warn := func(text string) {
			warnings = append(warnings, msg.Fault{File: file, Message: fmt.Sprintf("the stored %s %q %s", c.Kind, c.Name, text)})
		}
		differs := c.Change == structs.ChangeDiffers
		if differs && (c.Kind == spec.KindWorkflowTemplate || c.Kind == spec.KindClusterWorkflowTemplate) {
			warn("was left alone, so only workflows that are submitted with this file run the file's" + remedy)
		} else if differs {
			warn("differs from the file's, and was left alone" + remedy)
		}
		if c.Note != "" {
			warn(c.Note)
		}
	}
	return warnings
}
