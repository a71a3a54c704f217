package structs

// Scope names a part of the state that a query can block on.
type Scope string

// Version is the index of the last plan that changed a scope.
type Version struct {
	Scope Scope
	Index Index
}

func (*Version) Table() Table  { return TableVersions }
func (v *Version) Key() string { return string(newKey().text(string(v.Scope))) }

const (
	ScopeNodes       Scope = "nodes"
	ScopeAllocations Scope = "allocations"
	ScopeConfigMaps  Scope = "configmaps"
	ScopeSecrets     Scope = "secrets"
	ScopeTokens      Scope = "tokens"
	// ScopeLocks covers every lock with its holders and its queue.
	ScopeLocks Scope = "locks"
	// ScopeDeletions gives the index of any scope that has no version row, as after its object was deleted.
	ScopeDeletions Scope = "deletions"
)

// AllNamespaces selects every namespace in a list.
const AllNamespaces = "*"

// WorkflowScopes begins the scope of every workflow.
const WorkflowScopes = "w/"

// WorkflowScope covers one workflow with its steps and allocations.
func WorkflowScope(namespace, name string) Scope {
	return Scope(WorkflowScopes + namespace + "/" + name)
}

// Scope returns the scope of the named workflow. The name must not be Latest.
// Archived workflows change seldom, so those of a namespace share one scope.
func (r WorkflowRef) Scope() Scope {
	if r.Archived {
		return ListScope(ArchiveOf(r.Namespace))
	}
	return WorkflowScope(r.Namespace, r.Name)
}

// ListScope covers the workflow headers of a namespace, or of AllNamespaces, or of the ArchiveOf either.
func ListScope(namespace string) Scope { return Scope("l/" + namespace) }

// FeedScope covers one node's allocations and clean-ups.
func FeedScope(node NodeID) Scope { return Scope("f/" + string(node)) }

func ConfigMapScope(namespace, name string) Scope { return Scope("c/" + namespace + "/" + name) }

func SecretScope(namespace, name string) Scope { return Scope("s/" + namespace + "/" + name) }
