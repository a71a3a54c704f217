package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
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

func (c *call) selection(namespace string) selection {
	s := selection{namespace: namespace}
	s.Selector = c.Query.Get("listOptions.labelSelector")
	s.Created.After, s.Finished.Before = c.instant("createdAfter", c.Query.Get("createdAfter")), c.instant("finishedBefore", c.Query.Get("finishedBefore"))
	for term := range strings.SplitSeq(c.Query.Get("listOptions.fieldSelector"), ",") {
		term = strings.TrimSpace(term)
		if term != "" && !c.selectField(&s, term) {
			c.Faultf("the field selector's term %.80q is not about metadata.name or metadata.namespace with =, == or !=, nor about spec.startedAt with > or <", term)
		}
	}
	return s
}

func (c *call) selectField(s *selection, term string) bool {
	at := strings.IndexAny(term, "=!<>")
	if at < 0 {
		return false
	}
	value := strings.TrimLeft(term[at:], "=!<>")
	field, operator := term[:at], strings.Replace(term[at:len(term)-len(value)], "==", "=", 1)
	switch field + operator {
	case "metadata.name=":
		c.selectName(s, value, "Exact")
	case "metadata.name!=":
		s.NotNames = append(s.NotNames, value)
	case "metadata.namespace=":
		if s.namespace != structs.AllNamespaces && s.namespace != value {
			s.NotNamespaces = append(s.NotNamespaces, s.namespace)
		} else {
			s.namespace = value
		}
	case "metadata.namespace!=":
		s.NotNamespaces = append(s.NotNamespaces, value)
	case "spec.startedAt>":
		s.Started.After = c.instant(field, value)
	case "spec.startedAt<":
		s.Started.Before = c.instant(field, value)
	case "ext.showRemainingItemCount=":
		s.showRemaining = value == "true"
	default:
		return false
	}
	return true
}

// selectName matches a name as the parameter nameFilter says, or else in the usual way.
func (c *call) selectName(s *selection, name, usually string) {
	switch cmp.Or(c.Query.Get("nameFilter"), usually) {
	case "Exact":
		if s.Name != cmp.Or(name, s.Name) && s.Name != "" {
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

func listWorkflows(c *call) error { return c.list(c.selection(c.listed()), false) }

// list sends the workflows as their pages come, since a list without a limit may be far larger than a page.
func (c *call) list(s selection, onlyArchived bool) error {
	fields := parseFields(c.Query.Get("fields")).within("items")
	request := msg.SearchRequest{WorkflowFilter: s.WorkflowFilter, OnlyArchived: onlyArchived, Depth: fields.depth()}
	request.Namespace, request.After = s.namespace, c.Query.Get("listOptions.continue")
	// Argo's own UI works out offsets, and does not hand back what it was given.
	if offset, err := strconv.Atoi(request.After); err == nil {
		request.After, request.Skip = "", offset
	}
	var metadata listMetadata
	wanted, separator := cmp.Or(c.number("listOptions.limit"), math.MaxInt), ""
	for first := true; first || wanted > 0 && request.After != ""; first = false {
		request.Limit = min(wanted, limits.PageItems.Max)
		page, err := ask(c, transport.WorkflowSearch, new(request))
		var items []json.RawMessage
		if err == nil {
			items, err = shapeAll(page.Items, fields.workflow)
		}
		switch {
		case err != nil && first:
			return err
		case err != nil:
			c.BreakOff(err)
		case first:
			metadata.ResourceVersion = fmt.Sprint(page.Index)
			c.Writer.Header().Set("Content-Type", "application/json")
			fmt.Fprint(c.Writer, `{"items":[`)
		}
		c.Allow(limits.ReplyTimeout)
		for _, item := range items {
			fmt.Fprintf(c.Writer, "%s%s", separator, item)
			separator = ","
		}
		wanted, request.After, request.Skip, metadata.Continue = wanted-len(items), page.Next, 0, page.Next
		if s.showRemaining {
			metadata.RemainingItemCount = &page.Remaining
		}
	}
	fmt.Fprintf(c.Writer, `],"metadata":%s}`+"\n", encoded(metadata))
	return nil
}

func shapeAll[Item any](items []Item, shape func(Item) (json.RawMessage, error)) (shaped []json.RawMessage, err error) {
	shaped = make([]json.RawMessage, len(items))
	for i, item := range items {
		shaped[i], err = shape(item)
		if err != nil {
			return nil, err
		}
	}
	return shaped, nil
}

// listAll reads every page of a list of workflows. The index is that of the first.
func (c *call) listAll(request msg.WorkflowsRequest) (all []msg.ListedWorkflow, index structs.Index, _ error) {
	for request.Limit = limits.PageItems.Max; ; {
		page, err := ask(c, transport.WorkflowList, new(request))
		if err != nil {
			return nil, 0, err
		}
		all, index = append(all, page.Items...), cmp.Or(index, page.Index)
		if page.Next == "" {
			return all, index, nil
		}
		request.After, request.QueryOptions = page.Next, msg.QueryOptions{}
	}
}
