package argo

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// kind is a kind of stored object, and the path of its list. Its methods are the routes that templates and CronWorkflows have in common.
type kind struct{ name, path string }

func (k kind) routes() []route {
	return []route{
		{"POST " + k.path, k.create},
		{"POST " + k.path + "/lint", lint(k.name)},
		{"GET " + k.path, k.list},
		{"GET " + k.path + "/{name}", k.get},
		{"PUT " + k.path + "/{name}", k.update},
		{"DELETE " + k.path + "/{name}", k.delete},
	}
}

// storedObject is an api.Object that shows a CronWorkflow's failure as a condition, as Argo does.
type storedObject struct {
	api.Object
	Status *cronStatus `json:"status,omitempty"`
}

type cronStatus struct {
	*api.CronStatus
	Conditions []api.Condition `json:"conditions"`
}

func argoObject(d *msg.ObjectDetail) storedObject {
	o := storedObject{Object: view.Object(d)}
	o.Spec = conform("spec", o.Spec)
	if status := o.Object.Status; status != nil {
		o.Status = &cronStatus{status, []api.Condition{}}
		if status.Message != "" {
			o.Status.Conditions = []api.Condition{{Type: "SubmissionError", Status: "True", Message: status.Message}}
		}
	}
	return o
}

// replyObject answers with an object in Argo's shape, unless err is set.
func (c *call) replyObject(d *msg.ObjectDetail, err error) error {
	if err != nil {
		return err
	}
	return c.Reply(argoObject(d), nil)
}

// findObject reads one object. An empty name would list them all, so emptyPart stands in for it.
func (c *call) findObject(kind, namespace, name string) (*msg.ObjectDetail, error) {
	page, err := ask(c, transport.ObjectList, &msg.ObjectsRequest{ListRequest: msg.ListRequest{Namespace: namespace}, Kind: kind, Name: cmp.Or(name, emptyPart)})
	if err != nil {
		return nil, err
	}
	if len(page.Items) == 0 {
		return nil, msg.Errorf(msg.CodeNotFound, "%ss.argoproj.io %.300q not found", strings.ToLower(kind), name)
	}
	return &page.Items[0], nil
}

func (k kind) get(c *call) error {
	return c.replyObject(c.findObject(k.name, c.namespace(), c.pathValue("name")))
}

// list filters and pages in the agent. It sends the objects as the servers' pages arrive.
func (k kind) list(c *call) error {
	s, offset, limit := c.selection(c.listNamespace()), c.number("listOptions.continue"), c.number("listOptions.limit")
	labels, err := selector.ParseLabels(s.Selector)
	if err != nil {
		c.Faultf("%v", err)
	}
	var metadata listMetadata
	request := msg.ObjectsRequest{ListRequest: msg.ListRequest{Namespace: s.namespace}, Kind: k.name}
	return c.replyList(func(add func(any) error) error {
		for matches, first := 0, true; first || request.After != ""; first = false {
			page, err := ask(c, transport.ObjectList, new(request))
			if err != nil {
				return err
			}
			metadata.ResourceVersion, request.After = fmt.Sprint(page.Index), page.Next
			for _, d := range page.Items {
				if o := d.Object; !s.PassesName(o.Namespace, o.Name) || !strings.Contains(o.Name, c.Query.Get("namePattern")) || !labels.Match(o.Labels) {
					continue
				}
				matches++
				if limit > 0 && matches > offset+limit {
					metadata.Continue = strconv.Itoa(offset + limit)
					return nil
				} else if matches <= offset {
					continue
				}
				if err := add(argoObject(&d)); err != nil {
					return err
				}
			}
		}
		return nil
	}, &metadata)
}

func (k kind) create(c *call) error {
	body := bodyOf[objectBody](c)
	generateName(body.Template)
	generateName(body.CronWorkflow)
	file, m := c.file(k.name, body)
	if len(body.CreateOptions.DryRun) > 0 {
		return c.echoIfValid(file)
	}
	reply, err := write(c, transport.ObjectApply, &msg.ApplyRequest{FileRequest: file, CreateOnly: true})
	if err != nil {
		return err
	}
	if reply.Objects[0].Change != structs.ChangeCreated {
		return msg.Errorf(msg.CodeAlreadyExists, "%ss.argoproj.io %q already exists", strings.ToLower(k.name), m.Name)
	}
	return c.replyObject(c.findObject(k.name, file.Namespace, m.Name))
}

// generateName gives a name to an object that has only a generateName. The servers require a name, since they apply objects by name.
func generateName(o object) {
	var metadata spec.ObjectMeta
	var fields object
	if err := cmp.Or(json.Unmarshal(o["metadata"], &metadata), json.Unmarshal(o["metadata"], &fields)); err != nil {
		return // The servers will report what is wrong with it.
	}
	if metadata.Name == "" && metadata.GenerateName != "" {
		fields["name"] = encoded(metadata.GeneratedName(strings.ToLower(rand.Text()[:5])))
		o["metadata"] = encoded(fields)
	}
}

// update takes the name from the body, since the argo CLI leaves it out of the path.
func (k kind) update(c *call) error {
	file, m := c.file(k.name, bodyOf[objectBody](c))
	if name := c.pathValue("name"); name != "" && name != m.Name {
		c.Faultf("the %s is called %.300q, but was sent as %.300q", k.name, m.Name, name)
	}
	version, err := strconv.ParseUint(cmp.Or(m.ResourceVersion, "0"), 10, 64)
	if err != nil {
		c.Faultf("%.80q is not a resourceVersion of this server", m.ResourceVersion)
	}
	_, err = write(c, transport.ObjectApply, &msg.ApplyRequest{FileRequest: file, Replaces: new(structs.Index(version))})
	if msg.CodeOf(err) == msg.CodeConflict {
		// Argo reports a stale version with the code of a name that is taken.
		return msg.Errorf(msg.CodeAlreadyExists, "%v", err)
	} else if err != nil {
		return err
	}
	return c.replyObject(c.findObject(k.name, file.Namespace, m.Name))
}

func (k kind) delete(c *call) error {
	_, err := write(c, transport.ObjectDelete, &msg.KindRequest{ObjectRequest: c.objectRequest(c.workflowRef()), Kind: k.name})
	return c.Reply(struct{}{}, err)
}

func suspendCron(suspend bool) func(*call) error {
	return func(c *call) error {
		return c.replyObject(write(c, transport.CronSuspend, &msg.SuspendCronRequest{ObjectRequest: c.objectRequest(c.workflowRef()), Suspend: suspend}))
	}
}
