// Package catalog handles the writes to what users store beside workflows: templates, CronWorkflows, volume claims,
// ConfigMaps, Secrets, tokens and the limits of semaphores. Start with Catalog.Apply.
package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/weirflow/weir/scheduler/caching"
	"github.com/weirflow/weir/scheduler/cron"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Workflows is what a Catalog needs of the step machine.
type Workflows interface {
	// DropClaim forgets which node has a volume claim, and has that node remove the data.
	DropClaim(structs.ClaimName)
	// RecheckQueuedWorkflows has the pass start queued workflows, if the settings allow more.
	RecheckQueuedWorkflows()
}

// Catalog changes the stored objects during one pass.
type Catalog struct {
	*planning.Context
	Crons     cron.Runner
	Caches    caching.Caches
	Workflows Workflows
}

// Apply stores all of a file's objects, or none.
func (c Catalog) Apply(e msg.ApplyEvent) msg.Outcome {
	if err := cmp.Or(c.checkVersions(e), c.Check(e)); err != nil {
		return msg.Outcome{Err: err}
	}
	return msg.Outcome{Receipt: structs.Receipt{Objects: c.Store(e)}}
}

// checkVersions refuses to replace an object that has changed since the sender read it.
func (c Catalog) checkVersions(e msg.ApplyEvent) *msg.Error {
	if e.Replaces == nil {
		return nil
	}
	for _, given := range e.Objects {
		switch old := c.Draft.Object(given.Kind, given.Namespace, given.Name); {
		case old == nil:
			return msg.ObjectRef{Kind: given.Kind, Namespace: given.Namespace, Name: given.Name}.NotFound()
		case *e.Replaces != 0 && *e.Replaces != old.Version:
			return msg.Errorf(msg.CodeConflict, "the %s %s has changed since version %d was read; read it again and repeat the change", old.Kind, old.Name, *e.Replaces)
		}
	}
	return nil
}

// Store stores a file's objects, which must have passed Check, and returns what became of each.
func (c Catalog) Store(e msg.ApplyEvent) (changes []structs.ObjectChange) {
	for _, configMap := range e.ConfigMaps {
		changes = append(changes, c.storeConfigMap(configMap, e.CreateOnly))
	}
	for _, secret := range e.Secrets {
		changes = append(changes, c.storeSecret(secret, e.CreateOnly))
	}
	for _, object := range e.Objects {
		changes = append(changes, c.storeObject(object, e))
	}
	return changes
}

func (c Catalog) storeConfigMap(given *structs.ConfigMap, createOnly bool) structs.ObjectChange {
	old := c.Draft.ConfigMap(given.Namespace, given.Name)
	next, note := apply.ConfigMap(c.Draft.Reader, old, given)
	same := old != nil && maps.Equal(old.Data, next.Data) && maps.Equal(old.BinaryData, next.BinaryData) &&
		maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
	change := changeOf(old != nil, same, createOnly)
	switch {
	case change == structs.ChangeCreated || change == structs.ChangeUpdated:
		c.Draft.Put(next)
		c.updateLimits(next)
		c.Caches.Update(next)
		if next.IsSettings() {
			c.Workflows.RecheckQueuedWorkflows()
		}
	case !createOnly && !maps.Equal(old.Overridden, next.Overridden):
		c.Draft.Put(next) // The file has caught up with a limit that was set by hand.
	}
	return structs.ObjectChange{Kind: spec.KindConfigMap, Namespace: next.Namespace, Name: next.Name, Change: change, Note: note}
}

func (c Catalog) storeSecret(next *structs.Secret, createOnly bool) structs.ObjectChange {
	old := c.Draft.Secret(next.Namespace, next.Name)
	same := old != nil && old.Type == next.Type && maps.Equal(old.Data, next.Data) &&
		maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
	change := changeOf(old != nil, same, createOnly)
	if change == structs.ChangeCreated || change == structs.ChangeUpdated {
		c.Draft.Put(next.Replacing(old, c.Draft.Index()))
	}
	return structs.ObjectChange{Kind: spec.KindSecret, Namespace: next.Namespace, Name: next.Name, Change: change}
}

func (c Catalog) storeObject(given *structs.Object, e msg.ApplyEvent) structs.ObjectChange {
	old := c.Draft.Object(given.Kind, given.Namespace, given.Name)
	next, note := new(*given), ""
	if given.Kind == spec.KindCronWorkflow {
		next, note = apply.CronWorkflow(old, given, e.Replaces != nil)
	}
	same := old != nil && bytes.Equal(old.JSON, next.JSON) && maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
	change := changeOf(old != nil, same, e.CreateOnly)
	switch {
	case change == structs.ChangeCreated:
		next.UID, next.CreatedAt = c.NewUID(), c.Now
		c.putNewVersion(next)
	case e.CreateOnly:
		note = ""
	case change == structs.ChangeUpdated:
		next.UID, next.CreatedAt = old.UID, old.CreatedAt
		c.putNewVersion(next)
	case next.AppliedSuspend != old.AppliedSuspend:
		// Nothing that users see changes, but the next file is compared with this one.
		next.UID, next.CreatedAt, next.Version = old.UID, old.CreatedAt, old.Version
		c.Draft.Put(next)
	}
	return structs.ObjectChange{Kind: next.Kind, Namespace: next.Namespace, Name: next.Name, Change: change, Note: note}
}

func changeOf(exists, same, createOnly bool) structs.Change {
	switch {
	case !exists:
		return structs.ChangeCreated
	case same:
		return structs.ChangeUnchanged
	case createOnly:
		return structs.ChangeDiffers
	default:
		return structs.ChangeUpdated
	}
}

func (c Catalog) putNewVersion(object *structs.Object) {
	object.Version = c.Draft.Index()
	if object.Kind == spec.KindCronWorkflow {
		c.Crons.Update(object)
	}
	c.Draft.Put(object)
}

// SuspendCron suspends or resumes a CronWorkflow, by changing its stored spec.
func (c Catalog) SuspendCron(e msg.SuspendCronEvent) msg.Outcome {
	old := c.Draft.Object(spec.KindCronWorkflow, e.Namespace, e.Name)
	if old == nil {
		return msg.Outcome{Err: msg.ObjectRef{Kind: spec.KindCronWorkflow, Namespace: e.Namespace, Name: e.Name}.NotFound()}
	}
	if source := cron.SpecOf(old); source.Suspended() != e.Suspend {
		source.SetSuspended(e.Suspend)
		object := *old
		object.JSON, _ = json.Marshal(&source) // It has been marshalled before.
		c.putNewVersion(&object)
	}
	return msg.Outcome{}
}

// DeleteConfigMap removes a ConfigMap. The semaphores in use keep the limits that it gave them.
func (c Catalog) DeleteConfigMap(e msg.DeleteConfigMapEvent) msg.Outcome {
	configMap := c.Draft.ConfigMap(e.Namespace, e.Name)
	if configMap == nil {
		return planning.Refuse(msg.CodeNotFound, "ConfigMap %s not found in namespace %s", e.Name, e.Namespace)
	}
	c.Draft.Delete(configMap)
	c.Caches.Drop(configMap)
	if configMap.IsSettings() {
		c.Workflows.RecheckQueuedWorkflows()
	}
	return msg.Outcome{}
}

func (c Catalog) DeleteSecret(e msg.DeleteSecretEvent) msg.Outcome {
	secret := c.Draft.Secret(e.Namespace, e.Name)
	if secret == nil {
		return planning.Refuse(msg.CodeNotFound, "Secret %s not found in namespace %s", e.Name, e.Namespace)
	}
	c.Draft.Delete(secret)
	return msg.Outcome{}
}

// DeleteObject removes a template, a CronWorkflow with its workflows, or a volume claim with its data.
func (c Catalog) DeleteObject(e msg.DeleteObjectEvent) msg.Outcome {
	object := c.Draft.Object(e.Kind, e.Namespace, e.Name)
	if object == nil {
		return msg.Outcome{Err: e.NotFound()}
	}
	switch e.Kind {
	case spec.KindCronWorkflow:
		c.Crons.Remove(object)
	case spec.KindPersistentVolumeClaim:
		name := structs.ClaimName{Namespace: e.Namespace, Name: e.Name}
		if err := c.checkUnused(c.Draft.Claim(name)); err != nil {
			return msg.Outcome{Err: err}
		}
		c.Workflows.DropClaim(name)
	}
	c.Draft.Delete(object)
	return msg.Outcome{}
}

// checkUnused refuses to delete a volume claim that a task has mounted. It also refuses if a waiting task is pinned
// to the claim's node, since the pin would outlast the claim. claim is nil if no node has it yet.
func (c Catalog) checkUnused(claim *structs.Claim) *msg.Error {
	if claim == nil {
		return nil
	}
	holder, _ := c.Draft.ClaimHolder(claim)
	for a := range c.Draft.Allocations(holder) {
		if slices.ContainsFunc(a.Task.Volumes, func(v structs.Volume) bool { return v.Claim == claim.Folder }) {
			return msg.Errorf(msg.CodeConflict, "a task of workflow %s has the claim %s mounted", c.Draft.Workflow(a.Workflow).Name, claim.Name)
		}
	}
	for head := range c.Draft.NodeQueueHeads() {
		if pin := head.Queue.Demand().Pin; pin == nil || pin.Claim != claim.Name || pin.Node != holder {
			continue
		}
		for waiter := range c.Draft.Waiters(head.Queue) {
			if w := c.Draft.Workflow(waiter.Workflow); w.Namespace == claim.Namespace {
				return msg.Errorf(msg.CodeConflict, "a task of workflow %s waits for the node of the claim %s; stop that workflow first", w.Name, claim.Name)
			}
		}
	}
	return nil
}
