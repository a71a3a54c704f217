package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs/msg"
)

// objectBody is the body of a request that carries an object.
type objectBody struct {
	Workflow, Template, CronWorkflow object
	ServerDryRun                     bool
	CreateOptions                    struct{ DryRun []string }
}

// file turns the object in a body into a file for the servers. It also returns the object's metadata.
func (c *call) file(kind string, body objectBody) (msg.FileRequest, spec.ObjectMeta) {
	key, o := "template", body.Template
	switch kind {
	case spec.KindWorkflow:
		key, o = "workflow", body.Workflow
	case spec.KindCronWorkflow:
		key, o = "cronWorkflow", body.CronWorkflow
	}
	var metadata spec.ObjectMeta
	if o == nil {
		c.Faultf("the body has no %s", key)
		return msg.FileRequest{}, metadata
	}
	_ = json.Unmarshal(o["metadata"], &metadata) // The servers will report what is wrong with it.
	if sentTo := c.pathValue("namespace"); sentTo != "" && metadata.Namespace != "" && sentTo != metadata.Namespace {
		c.Faultf("the %s is in the namespace %.80q, but was sent to %.80q", kind, metadata.Namespace, sentTo)
	}
	var given string
	_ = json.Unmarshal(o["kind"], &given)
	if given != "" && given != kind {
		c.Faultf("this route takes a %s, not a %.80s", kind, given)
	}
	delete(o, "status")
	o["kind"] = encoded(kind)
	return msg.FileRequest{RequestID: c.requestID(), Namespace: cmp.Or(c.pathValue("namespace"), metadata.Namespace, "default"), File: kind, Data: encoded(o)}, metadata
}

func createWorkflow(c *call) error {
	body := bodyOf[objectBody](c)
	request, metadata := c.file(spec.KindWorkflow, body)
	return c.submit(request, metadata.Name, len(body.CreateOptions.DryRun) > 0, body.ServerDryRun)
}

// submit submits a file. Neither kind of dry run stores anything. Only a server dry run shows a generated name; a plain one shows name.
func (c *call) submit(request msg.FileRequest, name string, dryRun, serverDryRun bool) error {
	request.DryRun = dryRun || serverDryRun
	reply, err := write(c, transport.WorkflowSubmit, &request)
	if err != nil {
		return err
	}
	w, err := argoActionReply(reply)
	if err != nil {
		return err
	}
	if request.DryRun {
		w.Metadata.Labels, w.Status = reply.Workflow.Spec.Labels, api.WorkflowStatus{Conditions: w.Status.Conditions}
		if !serverDryRun {
			w.Metadata.Name = name
		}
	}
	return c.Reply(w, nil)
}

// lint checks an object, and answers with it as it was sent.
func lint(kind string) func(*call) error {
	return func(c *call) error {
		request, _ := c.file(kind, bodyOf[objectBody](c))
		return c.echoIfValid(request)
	}
}

func (c *call) echoIfValid(request msg.FileRequest) error {
	_, err := ask(c, transport.FileLint, &msg.LintRequest{FileRequest: request})
	return c.Reply(json.RawMessage(request.Data), err)
}

// submitOptions are the flags of `argo submit --from`.
type submitOptions struct {
	Name, GenerateName, EntryPoint, ServiceAccount, PodPriorityClassName string
	Parameters, Artifacts                                                []string
	// Labels and Annotations are each k=v,k=v.
	Labels, Annotations  string
	Priority             *int32
	DryRun, ServerDryRun bool
}

// submitFrom starts a workflow from a stored template or CronWorkflow.
func submitFrom(c *call) error {
	body := bodyOf[struct {
		ResourceKind, ResourceName string
		SubmitOptions              submitOptions
	}](c)
	o, kind := body.SubmitOptions, library.KindNamed(body.ResourceKind)
	if kind == "" {
		c.Faultf("a workflow can be started from a WorkflowTemplate, a ClusterWorkflowTemplate or a CronWorkflow, not from %.80q", body.ResourceKind)
	}
	if len(o.Artifacts) > 0 {
		return notImplemented("Weir takes no uploads, so a submission cannot name uploaded artifacts")
	}
	source, err := c.findObject(kind, c.namespace(), body.ResourceName)
	if err != nil {
		return err
	}
	w, err := library.WorkflowFrom(kind, body.ResourceName, source.Object.JSON, time.Now().UTC().Format(time.RFC3339))
	if err != nil {
		return err
	}
	c.override(w, &o)
	file := msg.FileRequest{RequestID: c.requestID(), Namespace: c.namespace(), File: fmt.Sprint(kind, " ", body.ResourceName), Data: encoded(w)}
	return c.submit(file, w.Metadata.Name, o.DryRun, o.ServerDryRun)
}

// override applies the options of `argo submit --from` to a workflow.
func (c *call) override(w *spec.Workflow, o *submitOptions) {
	m, s := &w.Metadata, &w.Spec
	if o.Name != "" || o.GenerateName != "" {
		m.Name, m.GenerateName = o.Name, o.GenerateName
	}
	m.Labels, m.Annotations = c.withPairs(m.Labels, "labels", o.Labels), c.withPairs(m.Annotations, "annotations", o.Annotations)
	s.Entrypoint, s.Priority = cmp.Or(o.EntryPoint, s.Entrypoint), cmp.Or(o.Priority, s.Priority)
	s.ServiceAccountName, s.PodPriorityClassName = cmp.Or(o.ServiceAccount, s.ServiceAccountName), cmp.Or(o.PodPriorityClassName, s.PodPriorityClassName)
	for _, p := range c.pairs("parameters", o.Parameters) {
		s.SetParameter(p.Name, p.Text)
	}
}

// withPairs returns a copy of a map with the pairs of "k=v,k=v" added.
func (c *call) withPairs(to map[string]string, what, text string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, to)
	for _, p := range c.pairs(what, strings.FieldsFunc(text, func(r rune) bool { return r == ',' })) {
		all[p.Name] = p.Text
	}
	return all
}
