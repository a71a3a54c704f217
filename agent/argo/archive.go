package argo

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (c *call) archiveNamespace() string {
	return cmp.Or(c.Query.Get("namespace"), structs.AllNamespaces)
}

func listArchive(c *call) error {
	s := c.selection(c.archiveNamespace())
	if prefix := c.Query.Get("namePrefix"); prefix != "" {
		c.selectName(&s, prefix, "Prefix")
	}
	return c.list(s, true)
}

// archived serves an action on an archived workflow. It finds that by its UID, or else by a name in the query or the body.
func archived(act action) func(*call) error {
	return func(c *call) error {
		if c.pathValue("uid") != "" {
			return byUID(act, true)(c)
		}
		body := bodyOf[struct{ Namespace, Name string }](c)
		return act(c, structs.WorkflowRef{
			Namespace: cmp.Or(c.Query.Get("namespace"), body.Namespace, "default"), Name: cmp.Or(c.Query.Get("name"), body.Name), Archived: true,
		})
	}
}

// byUID serves an action on the workflow with the path's UID, which it looks for in all namespaces that the caller may read.
func byUID(act action, onlyArchived bool) func(*call) error {
	return func(c *call) error {
		uid := c.pathValue("uid")
		request := &msg.SearchRequest{OnlyArchived: onlyArchived}
		request.Namespace, request.UID = structs.AllNamespaces, cmp.Or(uid, emptyPart)
		page, err := ask(c, transport.WorkflowSearch, request)
		switch {
		case err != nil:
			return err
		case len(page.Items) > 0:
			return act(c, page.Items[0].Header.Ref())
		case onlyArchived:
			return msg.Errorf(msg.CodeNotFound, "archived workflow %.80s not found", uid)
		}
		return noWorkflow(uid)
	}
}

func listLabelKeys(c *call) error {
	return c.listLabels("", func(key, _ string) (string, bool) { return key, true })
}

func listLabelValues(c *call) error {
	wanted := c.Query.Get("listOptions.labelSelector")
	if spec.ValidLabelKey(wanted) != nil {
		c.Reject("listOptions.labelSelector", "the key of one label")
	}
	return c.listLabels(wanted, func(key, value string) (string, bool) { return value, key == wanted })
}

// listLabels answers with the distinct texts that pick takes from the labels of the archived workflows.
func (c *call) listLabels(selector string, pick func(key, value string) (string, bool)) error {
	request := msg.WorkflowsRequest{Archived: true}
	request.Namespace, request.Selector = c.archiveNamespace(), selector
	workflows, _, err := c.listAll(request)
	found := map[string]bool{}
	for _, w := range workflows {
		for key, value := range view.Labels(w.Header, w.Spec) {
			if text, ok := pick(key, value); ok {
				found[text] = true
			}
		}
	}
	return c.Reply(map[string][]string{"items": append([]string{}, slices.Sorted(maps.Keys(found))...)}, err)
}
