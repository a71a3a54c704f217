package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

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
			Active: []api.ActiveWorkflow{},
		}
		for _, name := range d.Active {
			object.Status.Active = append(object.Status.Active, api.ActiveWorkflow{Name: name})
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
