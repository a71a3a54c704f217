package spec

import "maps"

// Call is one step of a steps template, and the part of a DAG task that says what to run.
type Call struct {
	Name         string          `json:"name,omitempty"`
	Template     string          `json:"template,omitempty"`
	TemplateRef  *TemplateRef    `json:"templateRef,omitempty"`
	Inline       *Template       `json:"inline,omitempty"`
	Arguments    Arguments       `json:"arguments,omitzero"`
	When         string          `json:"when,omitempty"`
	WithItems    []Item          `json:"withItems,omitzero"` // empty but not nil is a loop over nothing
	WithParam    string          `json:"withParam,omitempty"`
	WithSequence *Sequence       `json:"withSequence,omitempty"`
	ContinueOn   *ContinueOn     `json:"continueOn,omitempty"`
	OnExit       string          `json:"onExit,omitempty"`
	Hooks        map[string]Hook `json:"hooks,omitempty"`
}

// Looped reports whether the call runs once for each of a list of items.
func (c *Call) Looped() bool {
	return c.WithItems != nil || c.WithParam != "" || c.WithSequence != nil
}

// AllHooks returns the call's hooks, with onExit as the hook "exit". The caller must not change the map.
func (c *Call) AllHooks() map[string]Hook { return withExitHook(c.Hooks, c.OnExit) }

// TemplateRef borrows one template from a WorkflowTemplate.
type TemplateRef struct {
	Name         string `json:"name,omitempty"`
	Template     string `json:"template,omitempty"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// Sequence is a loop over numbers: Count of them from Start, or from Start to End inclusive.
type Sequence struct {
	Count  IntOrString `json:"count,omitempty"`
	Start  IntOrString `json:"start,omitempty"`
	End    IntOrString `json:"end,omitempty"`
	Format string      `json:"format,omitempty"`
}

// Span returns the length of the sequence and the difference between neighbours, given the rendered values of its fields.
func (s *Sequence) Span(start, end, count int64) (length int, stride int64) {
	const most = 1 << 31
	if s.End == "" {
		return int(min(max(count, 0), most)), 1
	}
	stride = 1
	if end < start {
		stride = -1
	}
	// The distance is unsigned, since that between two extreme numbers overflows an int64.
	return int(min(uint64(max(end, start))-uint64(min(end, start)), most-1) + 1), stride
}

// ContinueOn lets a workflow go on although a step has failed or ended in an error.
type ContinueOn struct {
	Failed bool `json:"failed,omitempty"`
	Error  bool `json:"error,omitempty"`
}

// ExitHook is the name of the hook that runs when its step or workflow completes.
const ExitHook = "exit"

// Hook runs a template once, when its expression first holds.
type Hook struct {
	Template    string       `json:"template,omitempty"`
	TemplateRef *TemplateRef `json:"templateRef,omitempty"`
	Arguments   Arguments    `json:"arguments,omitzero"`
	Expression  string       `json:"expression,omitempty"`
}

func withExitHook(hooks map[string]Hook, onExit string) map[string]Hook {
	if onExit == "" {
		return hooks
	}
	all := make(map[string]Hook, len(hooks)+1)
	maps.Copy(all, hooks)
	all[ExitHook] = Hook{Template: onExit}
	return all
}

// DAG runs each task once the tasks that it depends on allow it.
type DAG struct {
	Tasks            []DAGTask        `json:"tasks,omitempty" merge:"Name"`
	Target           string           `json:"target,omitempty"` // task names, separated by spaces
	FailFast         *bool            `json:"failFast,omitempty"`
	FailFastStrategy FailFastStrategy `json:"failFastStrategy,omitempty"`
}

// DAGTask is a call with dependencies.
type DAGTask struct {
	Call
	Dependencies []string `json:"dependencies,omitempty"`
	Depends      string   `json:"depends,omitempty"`
}
