package argo

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// listMetadata comes with every list.
type listMetadata struct {
	ResourceVersion    string `json:"resourceVersion"`
	Continue           string `json:"continue,omitempty"`
	RemainingItemCount *int   `json:"remainingItemCount,omitempty"`
}

// selection is what the parameters of a list or a watch ask for.
type selection struct {
	msg.WorkflowFilter
	namespace     string
	showRemaining bool
}

// selection reads the parameters that choose what a list or a watch covers.
func (c *call) selection(namespace string) selection {
	s := selection{namespace: namespace}
	s.Selector = c.Query.Get("listOptions.labelSelector")
	s.Created.After = c.Time("createdAfter", c.Query.Get("createdAfter"))
	s.Finished.Before = c.Time("finishedBefore", c.Query.Get("finishedBefore"))
	for term := range strings.SplitSeq(c.Query.Get("listOptions.fieldSelector"), ",") {
		if strings.TrimSpace(term) != "" {
			c.selectField(&s, strings.TrimSpace(term))
		}
	}
	return s
}

// fieldTerm splits a term of a field selector into its field, its operator and its value.
var fieldTerm = regexp.MustCompile(`(?s)^([^=!<>]*)([=!<>]*)(.*)`)

// selectField adds one term of a field selector to s.
func (c *call) selectField(s *selection, term string) {
	parts := fieldTerm.FindStringSubmatch(term)
	field, operator, value := parts[1], strings.Replace(parts[2], "==", "=", 1), parts[3]
	switch field + operator {
	case "metadata.name=":
		c.selectName(s, value, "Exact")
	case "metadata.name!=":
		s.NotNames = append(s.NotNames, value)
	case "metadata.namespace=":
		if s.namespace != structs.AllNamespaces && s.namespace != value {
			// No workflow is in two namespaces, so make the filter pass none.
			s.NotNamespaces = append(s.NotNamespaces, s.namespace)
		} else {
			s.namespace = value
		}
	case "metadata.namespace!=":
		s.NotNamespaces = append(s.NotNamespaces, value)
	case "spec.startedAt>":
		s.Started.After = c.Time(field, value)
	case "spec.startedAt<":
		s.Started.Before = c.Time(field, value)
	case "ext.showRemainingItemCount=":
		s.showRemaining = value == "true"
	default:
		c.Faultf("the field selector's term %.80q is not about metadata.name or metadata.namespace with =, == or !=, nor about spec.startedAt with > or <", term)
	}
}

// selectName adds a test of the name to s. ?nameFilter= says how to compare, and defaults to defaultFilter.
func (c *call) selectName(s *selection, name, defaultFilter string) {
	switch cmp.Or(c.Query.Get("nameFilter"), defaultFilter) {
	case "Exact":
		if name != "" && s.Name != "" && name != s.Name {
			// No workflow has two names, so make the filter pass none.
			s.NotNames = append(s.NotNames, name)
		}
		s.Name = name
	case "Prefix":
		s.Prefix = name
	case "Contains":
		s.Contains = name
	case "NotEquals":
		s.NotNames = append(s.NotNames, name)
	default:
		c.Reject("nameFilter", "Exact, Prefix, Contains or NotEquals")
	}
}

func listWorkflows(c *call) error { return c.list(c.selection(c.listNamespace()), false) }

// list sends the workflows as their pages arrive, since a list without a limit may be far larger than a page.
func (c *call) list(s selection, onlyArchived bool) error {
	fields := parseFields(c.Query.Get("fields")).within("items")
	request := msg.SearchRequest{WorkflowFilter: s.WorkflowFilter, OnlyArchived: onlyArchived, Depth: fields.depth(), InParts: true}
	request.Namespace, request.After = s.namespace, c.Query.Get("listOptions.continue")
	// Argo's own UI sends an offset, and not the cursor that it was given.
	if offset, err := strconv.Atoi(request.After); err == nil {
		request.After, request.Skip = "", offset
	}
	var metadata listMetadata
	wanted := cmp.Or(c.number("listOptions.limit"), math.MaxInt)
	items := func(add func(any) error) error {
		for first := true; first || wanted > 0 && request.After != ""; first = false {
			request.Limit = min(wanted, limits.PageItems.Max)
			// Counting reads the rest of the list, so only a page that may be the last one asks for it.
			request.Count = s.showRemaining && wanted == request.Limit
			page, err := ask(c, transport.WorkflowSearch, new(request))
			if err != nil {
				return err
			}
			for _, d := range page.Items {
				if err := c.addListed(d, fields, add); err != nil {
					return err
				}
			}
			wanted -= len(page.Items)
			request.After, request.Skip = page.Next, 0
			metadata.ResourceVersion, metadata.Continue = cmp.Or(metadata.ResourceVersion, fmt.Sprint(page.Index)), page.Next
			if s.showRemaining {
				metadata.RemainingItemCount = &page.Remaining
			}
		}
		return nil
	}
	return c.replyList(items, &metadata)
}

// replyList answers with a list. Its metadata is sent last, so the items may fill it in.
func (c *call) replyList(items wire.Array, metadata *listMetadata) error {
	return c.Reply(struct {
		Items    wire.Array    `json:"items"`
		Metadata *listMetadata `json:"metadata"`
	}{items, metadata}, nil)
}

// addListed adds the wanted fields of a search's item to a list. It reads a large one now, and leaves it out if it has been deleted since.
func (c *call) addListed(d *msg.WorkflowDetail, f fields, add func(any) error) (err error) {
	found := &wire.Workflow{Detail: d}
	if d.Large {
		found, err = c.find(d.Header.Ref(), d.Header.UID, msg.DepthSteps)
		if msg.CodeOf(err) == msg.CodeNotFound {
			return nil
		} else if err != nil {
			return err
		}
		defer found.Close()
	}
	shown, err := f.workflow(c, found)
	if err != nil {
		return err
	}
	return add(shown)
}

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

func listLabelKeys(c *call) error { return c.listLabels("") }

func listLabelValues(c *call) error {
	key := c.Query.Get("listOptions.labelSelector")
	if spec.ValidLabelKey(key) != nil {
		c.Reject("listOptions.labelSelector", "the key of one label")
	}
	return c.listLabels(key)
}

// listLabels answers with the values that a label has in the archive or, for no key, with the keys.
func (c *call) listLabels(key string) error {
	page, err := ask(c, transport.WorkflowLabels, &msg.LabelsRequest{ListRequest: msg.ListRequest{Namespace: c.archiveNamespace()}, Key: key})
	if msg.CodeOf(err) == msg.CodeInternal {
		page, err = c.walkLabels(key)
	}
	if err != nil {
		return err
	}
	return c.Reply(map[string][]string{"items": append([]string{}, page.Items...)}, nil)
}

// walkLabels gets the same answer from a leader of the first release, which has no index of labels, by reading its whole archive.
func (c *call) walkLabels(key string) (*msg.Page[string], error) {
	request := msg.WorkflowsRequest{Archived: true}
	request.Namespace, request.Limit = c.archiveNamespace(), limits.PageItems.Max
	for found := map[string]bool{}; ; {
		page, err := ask(c, transport.WorkflowList, new(request))
		if err != nil {
			return nil, err
		}
		for _, w := range page.Items {
			for name, value := range view.Labels(w.Header, w.Spec) {
				if key == "" {
					found[name] = true
				} else if name == key {
					found[value] = true
				}
			}
		}
		if err := rpc.CheckLabels(key, len(found)); err != nil {
			return nil, err
		}
		if page.Next == "" {
			return &msg.Page[string]{Items: slices.Sorted(maps.Keys(found))}, nil
		}
		request.After = page.Next
	}
}
