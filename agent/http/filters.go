package http

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs/msg"
)

const anyTime = `{"type": "string", "format": "date-time"}`

var filterParams = []Parameter{
	param("phase", anyText, "Keeps these phases, joined by commas, as in `Failed,Error`."),
	param("name", anyText, "Keeps the workflows of this name. The archive may have many."),
	param("prefix", anyText, "Keeps the names that begin with this."),
	param("contains", anyText, "Keeps the names that have this in them. It has no index, so it is slow in a long list."),
	param("uid", anyText, "Keeps the workflow with this UID."),
	param("selector", anyText, "Keeps the workflows whose labels pass all these tests, as in `team=data,tier!=test,owner,!draft`."),
	param("template", anyText, "Keeps the workflows started from the WorkflowTemplate `NAME`, from `cluster-template/NAME` or from `cron/NAME`."),
	param("since", anyTime, "Keeps the workflows created at this time or later."),
	param("until", anyTime, "Keeps the workflows created before this time."),
	param("finishedSince", anyTime, "Keeps the workflows that finished at this time or later."),
	param("finishedUntil", anyTime, "Keeps the workflows that finished before this time."),
}

// workflowFilter reads filterParams.
func (c *call) workflowFilter() msg.WorkflowFilter {
	terms := slices.DeleteFunc(slices.Concat(c.Query["selector"], []string{c.templateTerm()}), func(term string) bool { return strings.TrimSpace(term) == "" })
	return msg.WorkflowFilter{
		Phases: c.phases(), Selector: strings.Join(terms, ","),
		Name: c.Query.Get("name"), Prefix: c.Query.Get("prefix"), Contains: c.Query.Get("contains"), UID: c.Query.Get("uid"),
		Created: c.period("since", "until"), Finished: c.period("finishedSince", "finishedUntil"),
	}
}

// templateTerm returns the term of a label selector that ?template= stands for, or "".
func (c *call) templateTerm() string {
	kind, name := spec.KindWorkflowTemplate, c.Query.Get("template")
	if name == "" {
		return ""
	}
	if word, rest, hasKind := strings.Cut(name, "/"); hasKind {
		kind, name = library.KindNamed(word), rest
	}
	if kind == "" || spec.ValidName(name) != nil {
		c.Faultf("the template must be a WorkflowTemplate's NAME, cluster-template/NAME or cron/NAME, not %.80q", c.Query.Get("template"))
	}
	return library.LabelOf[kind] + "=" + name
}

// period reads the parameters for the first instant of a period, and for the first one after it.
func (c *call) period(since, until string) msg.Period {
	first, end := c.Time("?"+since+"=", c.Query.Get(since)), c.Time("?"+until+"=", c.Query.Get(until))
	if end != 0 && end < first {
		c.Faultf("the period ends at %s, before it begins at %s", c.Query.Get(until), c.Query.Get(since))
	}
	return msg.Period{After: max(first-1, 0), Before: end}
}
