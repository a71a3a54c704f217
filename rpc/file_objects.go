package rpc

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// gathering turns a file's objects into rows, and keeps the first fault.
type gathering struct {
	file
	msg.ApplyEvent
	home  string
	seen  map[msg.ObjectRef]bool
	bytes int
	err   error
}

// objects returns the rows of the file's objects other than workflows. home is the namespace of those that name none.
func (f file) objects(home string) (msg.ApplyEvent, error) {
	g := &gathering{file: f, home: home, seen: map[msg.ObjectRef]bool{}}
	for _, m := range f.ConfigMaps {
		g.addConfigMap(m)
	}
	for _, s := range f.Secrets {
		row := &structs.Secret{
			Namespace: g.place(spec.KindSecret, s.Metadata), Name: s.Metadata.Name,
			Labels: s.Metadata.Labels, Annotations: s.Metadata.Annotations, Type: s.Type, Data: s.Values(),
		}
		g.Secrets, g.bytes = append(g.Secrets, row), g.bytes+row.Bytes()
	}
	for _, t := range f.WorkflowTemplates {
		g.add(spec.KindWorkflowTemplate, t.Metadata, &t.Spec)
	}
	for _, t := range f.ClusterWorkflowTemplates {
		g.add(spec.KindClusterWorkflowTemplate, t.Metadata, &t.Spec)
	}
	for _, c := range f.CronWorkflows {
		g.add(spec.KindCronWorkflow, c.Metadata, &c.Spec)
	}
	for _, c := range f.PersistentVolumeClaims {
		g.add(spec.KindPersistentVolumeClaim, c.Metadata, &c.Spec)
	}
	// They are committed in one plan.
	if over := cmp.Or(limits.FileObjects.Check("the number of objects", len(g.seen)), limits.RequestBytes.Check("the data of the objects", g.bytes)); over != nil {
		g.fail(msg.Errorf(msg.CodeTooLarge, "%s: %v", f.name, over))
	}
	return g.ApplyEvent, g.err
}

func (g *gathering) fail(err error) { g.err = cmp.Or(g.err, err) }

// place returns an object's namespace.
func (g *gathering) place(kind string, m spec.ObjectMeta) string {
	in := cmp.Or(m.Namespace, g.home)
	if bad := cmp.Or(spec.ValidNamespace(in), spec.ValidName(m.Name)); bad != nil {
		g.fail(g.refuse("in a %s: %v", kind, bad))
	}
	ref := objectRef(kind, in, m.Name)
	if g.seen[ref] {
		g.fail(g.refuse("the %s %q is there twice", kind, m.Name))
	}
	g.seen[ref] = true
	return ref.Namespace
}

func (g *gathering) addConfigMap(m *spec.ConfigMap) {
	row := &structs.ConfigMap{
		Namespace: g.place(spec.KindConfigMap, m.Metadata), Name: m.Metadata.Name,
		Labels: m.Metadata.Labels, Annotations: m.Metadata.Annotations, Data: m.Data, BinaryData: m.BinaryValues(),
	}
	// Faulty settings would refuse every submission.
	if row.IsSettings() {
		if err := library.CheckSettings(row); err != nil {
			g.fail(g.refuse("%v", err))
		}
	}
	g.ConfigMaps, g.bytes = append(g.ConfigMaps, row), g.bytes+row.Bytes()
}

func (g *gathering) add(kind string, m spec.ObjectMeta, content any) {
	text, err := json.Marshal(content)
	if err != nil {
		g.fail(g.refuse("in the %s %q: %v", kind, m.Name, err))
	}
	row := &structs.Object{Kind: kind, Namespace: g.place(kind, m), Name: m.Name, Labels: m.Labels, Annotations: m.Annotations, JSON: text}
	g.Objects, g.bytes = append(g.Objects, row), g.bytes+len(text)
}

// mayApply returns nil if the caller may store each of a file's objects: creating takes submit rights, and updating an admin's.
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
