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

// applyEvent returns the event that stores the file's objects.
func (f file) applyEvent() (event msg.ApplyEvent, err error) {
	event, err = f.objects(f.namespace)
	if err == nil && len(event.ConfigMaps)+len(event.Secrets)+len(event.Objects) == 0 {
		return event, f.refuse("the file has nothing to apply; a Workflow is started with submit")
	}
	return event, err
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
	namespace := cmp.Or(m.Namespace, c.defaultNamespace)
	if bad := cmp.Or(spec.ValidNamespace(namespace), spec.ValidName(m.Name)); bad != nil {
		c.fail(c.refuse("in a %s: %v", kind, bad))
	}
	ref := msg.RefOf(kind, namespace, m.Name)
	if c.seen[ref] {
		c.fail(c.refuse("the %s %q is there twice", kind, m.Name))
	}
	c.seen[ref] = true
	return ref.Namespace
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

// mayApply returns nil if the caller may store each of a file's objects. Creating needs RightSubmit, and updating RightAdmin.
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

// leftAloneWarnings warns of each stored object that still differs from the file's after a write, and passes on the write's notes.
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
