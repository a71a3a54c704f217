package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// file is a request's file, read and found to have no errors.
type file struct {
	*manifest.Bundle
	name      string
	namespace string
}

// slots bounds how many calls do some work at once.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) giveBack() { <-s }

// format reads a request's file.
type format func(*structs.FileRequest) *manifest.Bundle

func readManifest(r *structs.FileRequest) *manifest.Bundle {
	return manifest.Load([]manifest.Source{{Name: r.File, Data: r.Data}}, manifest.Options{Purpose: manifest.Run, FailFastStrategy: r.FailFastStrategy})
}

// parse turns a request's file into an event, while it holds one of the slots.
func parse[E structs.Event](ctx context.Context, parsers slots, r *structs.FileRequest, read format, eventOf func(file) (E, error)) (event E, warnings []structs.Fault, err error) {
	if err := cmp.Or(checkNamespace(r.Namespace), checkStrategy(r.FailFastStrategy)); err != nil {
		return event, nil, err
	}
	if err := limits.RequestBytes.Check("the file", len(r.Data)); err != nil {
		return event, nil, structs.Errorf(structs.CodeTooLarge, "%v", err)
	}
	if err := parsers.take(ctx); err != nil {
		return event, nil, err
	}
	defer parsers.giveBack()
	bundle := read(r)
	if mistakes := bundle.Errors(); len(mistakes) > 0 {
		lines := make([]string, len(mistakes))
		for i, mistake := range mistakes {
			lines[i] = mistake.String()
		}
		return event, nil, &structs.Error{Code: structs.CodeInvalid, Message: strings.Join(lines, "\n"), Faults: faults(mistakes)}
	}
	event, err = eventOf(file{bundle, r.File, r.Namespace})
	return event, faults(bundle.Warnings()), err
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
	event.Metadata = workflow.Metadata
	event.Namespace = cmp.Or(workflow.Metadata.Namespace, f.namespace)
	if err := spec.ValidNamespace(event.Namespace); err != nil {
		return event, f.refuse("%v", err)
	}
	if event.ConfigMaps, event.Secrets, err = f.objects(event.Namespace); err != nil {
		return event, err
	}
	if event.JSON, err = json.Marshal(&workflow.Spec); err != nil {
		return event, f.refuse("%v", err)
	}
	// Aliases can make a small file stand for a huge spec.
	if err := limits.RequestBytes.Check("the spec, written out in full,", len(event.JSON)); err != nil {
		return event, structs.Errorf(structs.CodeTooLarge, "%s: %v", f.name, err)
	}
	if event.Program, err = program.Compile(&workflow.Spec); err != nil {
		return event, f.refuse("%v", err)
	}
	return event, nil
}

func (f file) application() (event structs.ApplyEvent, err error) {
	switch {
	case len(f.Workflows) > 0:
		return event, f.refuse("a Workflow is not applied: use submit")
	case len(f.ConfigMaps)+len(f.Secrets) == 0:
		return event, f.refuse("the file has nothing to apply")
	}
	event.ConfigMaps, event.Secrets, err = f.objects(f.namespace)
	return event, err
}

// objects returns the rows of the file's objects other than workflows.
func (f file) objects(namespace string) (configMaps []*structs.ConfigMap, secrets []*structs.Secret, err error) {
	seen, size := map[[3]string]bool{}, 0
	place := func(kind string, m spec.ObjectMeta) string {
		in := cmp.Or(m.Namespace, namespace)
		switch bad := cmp.Or(spec.ValidNamespace(in), spec.ValidName(m.Name)); {
		case bad != nil:
			err = cmp.Or(err, f.refuse("in a %s: %v", kind, bad))
		case seen[[3]string{kind, in, m.Name}]:
			err = cmp.Or(err, f.refuse("the %s %q is there twice", kind, m.Name))
		}
		seen[[3]string{kind, in, m.Name}] = true
		return in
	}
	for _, m := range f.ConfigMaps {
		row := &structs.ConfigMap{
			Namespace: place(spec.KindConfigMap, m.Metadata), Name: m.Metadata.Name,
			Labels: m.Metadata.Labels, Annotations: m.Metadata.Annotations, Data: m.Data,
		}
		configMaps, size = append(configMaps, row), size+row.Bytes()
	}
	for _, s := range f.Secrets {
		row := &structs.Secret{
			Namespace: place(spec.KindSecret, s.Metadata), Name: s.Metadata.Name,
			Labels: s.Metadata.Labels, Annotations: s.Metadata.Annotations, Type: s.Type, Data: s.Values(),
		}
		secrets, size = append(secrets, row), size+row.Bytes()
	}
	// They are committed in one plan.
	if over := cmp.Or(limits.FileObjects.Check("the number of objects", len(seen)), limits.RequestBytes.Check("the data of the objects", size)); over != nil {
		err = cmp.Or(err, error(structs.Errorf(structs.CodeTooLarge, "%s: %v", f.name, over)))
	}
	return configMaps, secrets, err
}
