package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Node is a node that runs tasks.
func Node(n *structs.Node) api.Node {
	node := api.Node{
		ID: string(n.ID), Name: n.Name, Status: string(n.Status), Since: n.Since.Std(), Labels: n.Labels,
		Drivers: append([]string{}, n.Drivers...), Tasks: n.Tasks, MaxTasks: n.MaxTasks,
		Version: n.Version, Abilities: abilityNames(n.Abilities),
		Capacity: n.Capacity, Reserved: n.Used, Draining: n.Draining, DrainBy: n.DrainBy.Std(), Move: move(n), Problems: lists.Map(n.Problems, NodeProblem),
		Taints: lists.Map(n.Taints, func(t structs.Taint) api.Taint { return api.Taint(t) }),
	}
	for i, s := range n.Supervisors {
		node.Supervisors = append(node.Supervisors, api.Supervisor{PID: s.PID, Version: s.Version, Abilities: abilityNames(s.Abilities), Retiring: i > 0})
	}
	return node
}

// NodeProblem is something that keeps new tasks off a node.
func NodeProblem(p structs.NodeProblem) api.NodeProblem {
	return api.NodeProblem{Part: string(p.Part), Cause: p.Cause, Remedy: p.Remedy, Disables: abilityNames(p.Disables), Since: p.Since.Std()}
}

func abilityNames(abilities structs.Abilities) (names []string) {
	for _, name := range abilities.Each {
		names = append(names, name)
	}
	return names
}

// Object is a stored template, CronWorkflow or claim.
func Object(d *msg.ObjectDetail) api.Object {
	o := d.Object
	object := api.Object{APIVersion: spec.ArgoVersion, Kind: o.Kind, Spec: o.JSON, Metadata: api.Metadata{
		Name: o.Name, Namespace: o.Namespace, UID: o.UID, ResourceVersion: version(o.Version),
		CreationTimestamp: instant(o.CreatedAt), Labels: o.Labels, Annotations: o.Annotations,
	}}
	if o.Kind == spec.KindPersistentVolumeClaim {
		object.APIVersion = spec.CoreVersion
	}
	if c := d.Cron; c != nil {
		object.Status = &api.CronStatus{
			Phase: "Active", LastScheduledTime: c.Last.Std(), NextScheduledTime: c.Next.Std(), Succeeded: c.Succeeded, Failed: c.Failed, Message: c.Problem,
			Active: lists.Map(d.Active, func(name string) api.ActiveWorkflow { return api.ActiveWorkflow{Name: name} }),
		}
		if c.Dropped > 0 {
			dropped := fmt.Sprintf("instants dropped at the limit %s (%d): %d, the last at %s",
				limits.CronRunning.Name, limits.CronRunning.Max, c.Dropped, c.LastDropped.Std().Format(time.RFC3339))
			object.Status.Message = strings.TrimPrefix(c.Problem+"; "+dropped, "; ")
		}
		if c.Stopped {
			object.Status.Phase = "Stopped"
		}
	}
	return object
}

// Lock is a lock with its first few holders and waiters.
func Lock(l *msg.LockDetail) api.Lock {
	return api.Lock{
		Name: l.Name, Kind: string(l.Kind), Limit: l.Limit,
		Holders: lists.Map(l.Holders, lockUser), Held: l.Held, Waiting: l.Waiting, Waiters: lists.Map(l.Waiters, lockUser),
	}
}

func lockUser(u msg.LockUser) api.LockUser {
	return api.LockUser{Namespace: u.Namespace, Workflow: u.Workflow, Step: u.Step, Seq: uint64(u.Seq), Priority: u.Priority, Since: instant(u.Since)}
}
