package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weirflow/weir/internal/lists"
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
	// sourceTemplates are the templates that a resubmitted workflow was first submitted with.
	sourceTemplates []*structs.Object
	view            *state.View
	// defaults returns the workflow defaults of the file's settings, or else of the cluster's. It is nil without a request.
	defaults func() (*spec.WorkflowSpec, error)
	caller   caller
	// room is nil without a request.
	room *parseRoom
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

// parse reads a request's file with read, and turns it into an event with eventOf. It first waits for the room to do so.
func parse[E msg.Event](ctx context.Context, e *endpoints, r *msg.FileRequest, read fileReader, eventOf func(file) (E, error)) (event E, warnings []msg.Fault, err error) {
	err = cmp.Or(checkNamespace(r.Namespace), checkStrategy(r.FailFastStrategy), tooLarge(limits.RequestBytes.Check("the file", len(r.Data))))
	if err != nil {
		return event, nil, err
	}
	room, err := e.parsers.enter(ctx, r.Data)
	if err != nil {
		return event, nil, err
	}
	defer room.leave()
	f := file{name: r.File, namespace: r.Namespace, request: r, view: e.Store.View(), caller: callerOf(ctx), room: room}
	f.load(read, f.view.Settings())
	if room.refusal != nil {
		return event, nil, room.refusal
	}
	// A file that brings its own settings is read again with those.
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
	if event, err = eventOf(f); err != nil {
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
	return manifest.Options{Library: templates, Defaults: defaults, Expand: f.room.expand}
}

// refusalOf returns one error with all of a bundle's faults, or nil if it has none.
func refusalOf(bundle *manifest.Bundle) error {
	faults := bundle.Errors()
	if len(faults) == 0 {
		return nil
	}
	lines := lists.Map(faults, manifest.Fault.String)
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
	if err = cmp.Or(err, f.caller.needs(structs.RightSubmit, namespace), f.caller.mayApply(others)); err != nil {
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
		// How the workflows use an entry decides whether a stored ConfigMap with other values is a conflict.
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

func checkStrategy(strategy string) error {
	if strategy == "" || slices.Contains(spec.FailFastStrategies, spec.FailFastStrategy(strategy)) {
		return nil
	}
	return msg.Errorf(msg.CodeInvalid, "%.80q is not a fail-fast strategy: use Wait, Stop or Terminate", strategy)
}
