package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// file is a request's file, read and found to have no errors.
type file struct {
	*manifest.Bundle
	name      string
	namespace string
	// request is nil for a workflow that comes from the state.
	request  *structs.FileRequest
	view     *state.View
	defaults *spec.WorkflowSpec
	caller   caller
}

// format reads a request's file.
type format func(*structs.FileRequest, manifest.Options) *manifest.Bundle

func readManifest(r *structs.FileRequest, options manifest.Options) *manifest.Bundle {
	options.Purpose, options.FailFastStrategy = manifest.Run, r.FailFastStrategy
	return manifest.Load([]manifest.Source{{Name: r.File, Data: r.Data}}, options)
}

// parse turns a request's file into an event, while it holds one of the slots.
func parse[E structs.Event](ctx context.Context, e *endpoints, r *structs.FileRequest, read format, eventOf func(file) (E, error)) (event E, warnings []structs.Fault, err error) {
	if err := cmp.Or(checkNamespace(r.Namespace), checkStrategy(r.FailFastStrategy)); err != nil {
		return event, nil, err
	}
	if err := limits.RequestBytes.Check("the file", len(r.Data)); err != nil {
		return event, nil, tooLarge(err)
	}
	slots := e.parsers.of(len(r.Data))
	if err := slots.take(ctx); err != nil {
		return event, nil, err
	}
	defer slots.giveBack()
	view := e.Store.View()
	defaults, _ := library.Defaults(view.Reader) // Linking reports their fault, and an apply must be able to mend it.
	bundle := read(r, manifest.Options{Defaults: defaults})
	if err := refusalOf(bundle); err != nil {
		return event, nil, err
	}
	// A deposed leader may lack the newest templates.
	if event, err = eventOf(file{bundle, r.File, r.Namespace, r, view, defaults, callerOf(ctx)}); err != nil {
		_, deposed := e.Leader.Confirm(ctx)
		err = cmp.Or(deposed, err)
	}
	return event, faults(bundle.Warnings()), err
}

func refusalOf(bundle *manifest.Bundle) error {
	mistakes := bundle.Errors()
	if len(mistakes) == 0 {
		return nil
	}
	lines := make([]string, len(mistakes))
	for i, mistake := range mistakes {
		lines[i] = mistake.String()
	}
	return &structs.Error{Code: structs.CodeInvalid, Message: strings.Join(lines, "\n"), Faults: faults(mistakes)}
}

func faults(found []manifest.Fault) []structs.Fault {
	var all []structs.Fault
	for _, f := range found {
		all = append(all, structs.Fault{File: f.File, Line: f.Line, Column: f.Column, Message: f.Message})
	}
	return all
}

// refuse reports a fault of the file as a whole.
func (f file) refuse(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return &structs.Error{Code: structs.CodeInvalid, Message: f.name + ": " + message, Faults: []structs.Fault{{File: f.name, Message: message}}}
}

// submission puts objects that name no namespace where the workflow will look for them.
func (f file) submission() (event structs.SubmitEvent, err error) {
	if len(f.Workflows) != 1 {
		return event, f.refuse("a submission needs exactly one Workflow, and the file has %d", len(f.Workflows))
	}
	workflow := f.Workflows[0]
	namespace := cmp.Or(workflow.Metadata.Namespace, f.namespace)
	if err := spec.ValidNamespace(namespace); err != nil {
		return event, f.refuse("%v", err)
	}
	others, err := f.objects(namespace)
	// What follows reads the namespace's templates, and its errors would tell of them.
	if err = cmp.Or(err, f.caller.needs(structs.RightSubmit, namespace), f.caller.needsFor(structs.RightSubmit, others)); err != nil {
		return event, err
	}
	templates := library.Library{State: f.view.Reader, Namespace: namespace, Coming: others.Objects, Defaults: f.defaults}
	if err := f.checkReferences(workflow, templates); err != nil {
		return event, err
	}
	event, err = templates.Submission(workflow.Metadata, &workflow.Spec)
	if _, over := errors.AsType[*limits.ExceededError](err); over {
		return event, structs.Errorf(structs.CodeTooLarge, "%s: %v", f.name, err)
	} else if err != nil {
		return event, f.refuse("%v", err)
	}
	event.ConfigMaps, event.Secrets, event.Objects = others.ConfigMaps, others.Secrets, others.Objects
	return event, nil
}

// checkReferences validates the file again, now that it is known whose templates it may refer to. Its warnings replace the first.
func (f file) checkReferences(workflow *spec.Workflow, templates library.Library) error {
	if f.request == nil || !workflow.Spec.Borrows() {
		return nil
	}
	f.Faults = readManifest(f.request, manifest.Options{Library: templates, Defaults: f.defaults}).Faults
	return refusalOf(f.Bundle)
}

func (f file) application() (event structs.ApplyEvent, err error) {
	if len(f.Workflows) > 0 {
		return event, f.refuse("a Workflow is not applied: use submit")
	}
	if event, err = f.objects(f.namespace); err == nil && len(event.ConfigMaps)+len(event.Secrets)+len(event.Objects) == 0 {
		return event, f.refuse("the file has nothing to apply")
	}
	return event, err
}
