package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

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
	// ReviewAdmissions has the pass start queued workflows, if the settings allow more.
	ReviewAdmissions()
}

// Catalog changes the stored objects during one pass.
type Catalog struct {
	*planning.Context
	Crons     cron.Runner
	Workflows Workflows
}

// Apply stores all of a file's objects, or none.
func (p Catalog) Apply(e msg.ApplyEvent) msg.Outcome {
	if err := cmp.Or(p.checkReplaced(e), p.CheckLimits(e)); err != nil {
		return msg.Outcome{Err: err}
	}
	return msg.Outcome{Receipt: structs.Receipt{Objects: p.Store(e)}}
}

func (p Catalog) Store(e msg.ApplyEvent) []structs.ObjectChange {
	return slices.Concat(p.applyConfigMaps(e.ConfigMaps, e.CreateOnly), p.applySecrets(e.Secrets, e.CreateOnly), p.applyObjects(e))
}

func (p Catalog) applyObjects(e msg.ApplyEvent) []structs.ObjectChange {
	var changes []structs.ObjectChange
	for _, given := range e.Objects {
		old := p.Draft.Object(given.Kind, given.Namespace, given.Name)
		next, note := new(*given), ""
		if given.Kind == spec.KindCronWorkflow {
			next, note = apply.CronWorkflow(old, given, e.Replaces != nil)
		}
		same := old != nil && bytes.Equal(old.JSON, next.JSON) && maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
		change := changeOf(old != nil, same, e.CreateOnly)
		switch {
		case change == structs.ChangeCreated:
			next.UID, next.CreatedAt = p.NewUID(), p.Now
			p.putObject(next)
		case e.CreateOnly:
			note = ""
		case change == structs.ChangeUpdated:
			next.UID, next.CreatedAt = old.UID, old.CreatedAt
			p.putObject(next)
		case next.AppliedSuspend != old.AppliedSuspend:
			// Nothing that users see changes, but the next file is compared with this one.
			next.UID, next.CreatedAt, next.Version = old.UID, old.CreatedAt, old.Version
			p.Draft.Put(next)
		}
		changes = append(changes, structs.ObjectChange{Kind: next.Kind, Namespace: next.Namespace, Name: next.Name, Change: change, Note: note})
	}
	return changes
}

// checkReplaced refuses to overwrite what the sender has not seen.
func (p Catalog) checkReplaced(e msg.ApplyEvent) *msg.Error {
	if e.Replaces == nil {
		return nil
	}
	for _, given := range e.Objects {
		switch old := p.Draft.Object(given.Kind, given.Namespace, given.Name); {
		case old == nil:
			return msg.ObjectRef{Kind: given.Kind, Namespace: given.Namespace, Name: given.Name}.NotFound()
		case *e.Replaces != 0 && *e.Replaces != old.Version:
			return msg.Errorf(msg.CodeConflict, "the %s %s has changed since version %d was read; read it again and repeat the change", old.Kind, old.Name, *e.Replaces)
		}
	}
	return nil
}

func (p Catalog) putObject(object *structs.Object) {
	object.Version = p.Draft.Index()
	if object.Kind == spec.KindCronWorkflow {
		p.Crons.Update(object)
	}
	p.Draft.Put(object)
}

func (p Catalog) DeleteObject(ref msg.DeleteObjectEvent) msg.Outcome {
	object := p.Draft.Object(ref.Kind, ref.Namespace, ref.Name)
	if object == nil {
		return msg.Outcome{Err: ref.NotFound()}
	}
	switch ref.Kind {
	case spec.KindCronWorkflow:
		p.Crons.Remove(object)
	case spec.KindPersistentVolumeClaim:
		name := structs.ClaimName{Namespace: ref.Namespace, Name: ref.Name}
		if user := p.userOf(name); user != nil {
			return planning.Refuse(msg.CodeConflict, "a task of workflow %s has the claim %s mounted", user.Name, ref.Name)
		}
		if user := p.waiterFor(name); user != nil {
			return planning.Refuse(msg.CodeConflict, "a task of workflow %s waits for the node of the claim %s; stop that workflow first", user.Name, ref.Name)
		}
		p.Workflows.DropClaim(name)
	}
	p.Draft.Delete(object)
	return msg.Outcome{}
}

// userOf returns a workflow whose live task mounts a claim, if there is one.
func (p Catalog) userOf(name structs.ClaimName) *structs.Workflow {
	claim := p.Draft.Claim(name)
	if claim == nil {
		return nil
	}
	for a := range p.Draft.Allocations(claim.Node) {
		if slices.ContainsFunc(a.Task.Volumes, func(v structs.Volume) bool { return v.Claim == claim.Folder }) {
			return p.Draft.Workflow(a.Workflow)
		}
	}
	return nil
}

// waiterFor returns a workflow whose queued task a claim ties to its node, if there is one. The tie would outlast the claim.
func (p Catalog) waiterFor(name structs.ClaimName) *structs.Workflow {
	claim := p.Draft.Claim(name)
	if claim == nil {
		return nil
	}
	for head := range p.Draft.NodeQueueHeads() {
		if pin := head.Queue.Demand().Pin; pin == nil || pin.Claim != name.Name || pin.Node != claim.Node {
			continue
		}
		for waiter := range p.Draft.Waiters(head.Queue) {
			if header := p.Draft.Workflow(waiter.Workflow); header.Namespace == name.Namespace {
				return header
			}
		}
	}
	return nil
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

func (p Catalog) SuspendCron(e msg.SuspendCronEvent) msg.Outcome {
	old := p.Draft.Object(spec.KindCronWorkflow, e.Namespace, e.Name)
	if old == nil {
		return msg.Outcome{Err: msg.ObjectRef{Kind: spec.KindCronWorkflow, Namespace: e.Namespace, Name: e.Name}.NotFound()}
	}
	var source spec.CronWorkflowSpec
	_ = json.Unmarshal(old.JSON, &source) // It was written from such a spec.
	if source.Suspended() != e.Suspend {
		source.SetSuspended(e.Suspend)
		object := *old
		object.JSON, _ = json.Marshal(&source) // It has been marshalled before.
		p.putObject(&object)
	}
	return msg.Outcome{}
}

func (p Catalog) applyConfigMaps(configMaps []*structs.ConfigMap, createOnly bool) []structs.ObjectChange {
	var changes []structs.ObjectChange
	for _, given := range configMaps {
		old := p.Draft.ConfigMap(given.Namespace, given.Name)
		next, note := apply.ConfigMap(old, given)
		same := old != nil && maps.Equal(old.Data, next.Data) && maps.Equal(old.BinaryData, next.BinaryData) &&
			maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
		change := changeOf(old != nil, same, createOnly)
		switch {
		case change == structs.ChangeCreated || change == structs.ChangeUpdated:
			p.Draft.Put(next)
			p.followLimits(next)
			p.followSettings(next)
		case !createOnly && !maps.Equal(old.Overridden, next.Overridden):
			p.Draft.Put(next) // The file has caught up with a limit that was set by hand.
		}
		changes = append(changes, structs.ObjectChange{Kind: spec.KindConfigMap, Namespace: next.Namespace, Name: next.Name, Change: change, Note: note})
	}
	return changes
}

func (p Catalog) DeleteConfigMap(e msg.DeleteConfigMapEvent) msg.Outcome {
	configMap := p.Draft.ConfigMap(e.Namespace, e.Name)
	if configMap == nil {
		return planning.Refuse(msg.CodeNotFound, "ConfigMap %s not found in namespace %s", e.Name, e.Namespace)
	}
	p.Draft.Delete(configMap)
	p.followSettings(configMap)
	return msg.Outcome{}
}

// followSettings acts on a change to a ConfigMap, if it holds the cluster's settings.
func (p Catalog) followSettings(configMap *structs.ConfigMap) {
	if configMap.IsSettings() {
		p.Workflows.ReviewAdmissions()
	}
}

func (p Catalog) applySecrets(secrets []*structs.Secret, createOnly bool) []structs.ObjectChange {
	var changes []structs.ObjectChange
	for _, next := range secrets {
		old := p.Draft.Secret(next.Namespace, next.Name)
		same := old != nil && old.Type == next.Type && maps.Equal(old.Data, next.Data) &&
			maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
		change := changeOf(old != nil, same, createOnly)
		if change == structs.ChangeCreated || change == structs.ChangeUpdated {
			p.Draft.Put(next.Replacing(old, p.Draft.Index()))
		}
		changes = append(changes, structs.ObjectChange{Kind: spec.KindSecret, Namespace: next.Namespace, Name: next.Name, Change: change})
	}
	return changes
}

func (p Catalog) DeleteSecret(e msg.DeleteSecretEvent) msg.Outcome {
	secret := p.Draft.Secret(e.Namespace, e.Name)
	if secret == nil {
		return planning.Refuse(msg.CodeNotFound, "Secret %s not found in namespace %s", e.Name, e.Namespace)
	}
	p.Draft.Delete(secret)
	return msg.Outcome{}
}
