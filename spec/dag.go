package spec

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
