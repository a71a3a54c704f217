package structs

import (
	"cmp"
	"hash/fnv"
	"strconv"
)

// WorkflowID is a workflow's short key. IDs rise, so they also order workflows by age, and are never reused.
type WorkflowID uint64

// Key is the workflow's key, and the prefix of the keys of the rows that it owns.
func (id WorkflowID) Key() string { return string(newKey().number(uint64(id))) }

// OwnerOf returns the workflow whose Key begins a key. It reports false if the key is too short to tell.
func OwnerOf(key string) (id WorkflowID, ok bool) {
	if key == "" || len(key) <= int(key[0]) {
		return 0, false
	}
	for _, digit := range []byte(key[1 : 1+key[0]]) {
		id = id<<8 | WorkflowID(digit)
	}
	return id, true
}

// Shutdown is how a workflow was told to end.
type Shutdown string

// Stop still runs exit handlers; Terminate does not.
const (
	ShutdownStop      Shutdown = "Stop"
	ShutdownTerminate Shutdown = "Terminate"
)

// Workflow is the small, often-written header of one run.
type Workflow struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ID        WorkflowID
	UID       string
	Namespace string
	Name      string
	Priority  int32

	Phase      Phase
	Message    string
	CreatedAt  Time
	StartedAt  Time
	FinishedAt Time
	Shutdown   Shutdown
	// Suspended lets no further step start. Halting the workflow clears it, so that its exit handler runs.
	Suspended bool
	// Tasks counts the tasks so far and TasksDone those that have succeeded. Together they are Argo's progress.
	Tasks     int
	TasksDone int
	// OwnProgress is what the tasks that report their own N/M add to that.
	OwnProgress Progress

	// Admitted is set while it counts against the parallelism of the cluster and of its namespace.
	Admitted bool
	// Locks counts the permits that it and its steps hold.
	Locks int
	// Retries counts manual retries. Resetting counts the steps whose children are yet to be reset for the last one,
	// and Cleaning the old allocations that nodes have yet to remove.
	Retries   int
	Resetting int
	Cleaning  int
	// Collecting counts the deletions of artifactGC that nodes have yet to answer. Uncollected counts those that failed,
	// and CollectError is the cause of the first.
	Collecting   int
	Uncollected  int
	CollectError string

	// FinishedIndex is the plan that finished it. ExpiresAt is when it moves to the archive, or leaves it.
	FinishedIndex Index
	ExpiresAt     Time
	// ArchivedAt is when it moved to the archive, if it is there.
	ArchivedAt Time
	// HasTTL says that the ExpiresAt of a workflow outside the archive comes from its ttlStrategy.
	HasTTL bool
	// Indexed is set unless the workflow comes from format 1 and has yet to get its postings and its place in tallies and zones.
	Indexed bool
	// An Archived workflow has given up its name. Chunks counts the compressed chunks that hold its rows while it is packed.
	Archived   bool
	Chunks     int
	ChunkBytes int

	// Deleting hides the workflow while its tasks end and its rows are removed.
	Deleting bool
	// LastRemoved is how far that removal has got. A search from the start would step over the remains of every row removed so far.
	LastRemoved RowKey
	// Fault is set when the scheduler itself failed on this workflow, which then ends as Error.
	Fault string
	// Halted is set once any step has a Halt. While it is unset, steps need not search their ancestors for one.
	Halted bool

	// LastSeq is the last sequence number reserved; Steps counts the rows that exist.
	LastSeq Seq
	Steps   int
	// Bytes estimates the unpacked size of its spec, its metadata, its large values and its steps of a KiB or more.
	Bytes int
	// SplicedBytes is what its large values grow by when they are made whole.
	SplicedBytes int
	// LogTailBytes sums the log tails of its steps.
	LogTailBytes int
	// Tickets numbers arrivals in queues.
	Tickets uint64
	// Round is the round of the workflow's last entry in a queue for nodes. Each workflow gets one entry a round,
	// and a new workflow joins the current round, so a small workflow does not wait behind a huge one.
	Round uint64
}

func (*Workflow) Table() Table  { return TableWorkflows }
func (w *Workflow) Key() string { return w.ID.Key() }

// Ref names the workflow as queries find it now.
func (w *Workflow) Ref() WorkflowRef {
	if w.Archived {
		return WorkflowRef{Namespace: w.Namespace, Name: w.UID, Archived: true}
	}
	return WorkflowRef{Namespace: w.Namespace, Name: w.Name}
}

// Lists names the two lists that show the workflow: its namespace's, and that of all namespaces.
func (w *Workflow) Lists() [2]string {
	if w.Archived {
		return [...]string{ArchiveOf(w.Namespace), ArchiveOf(AllNamespaces)}
	}
	return [...]string{w.Namespace, AllNamespaces}
}

// Spec holds the large, rarely written parts of a workflow.
type Spec struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Workflow WorkflowID
	// JSON is the spec.WorkflowSpec as submitted. That of a packed workflow is in a chunk.
	JSON []byte
	// Linked, if set, runs in place of JSON. It adds the defaults and the referenced templates as they were at submission.
	Linked []byte
	// Templates are the templates of the submitted file that ran in place of different stored ones, each with the stored one's Version.
	// A resubmission needs them. They are packed with JSON.
	Templates    []Object
	GenerateName string
	Labels       map[string]string
	Annotations  map[string]string
	// Parameters are spec.arguments, with any valueFrom resolved.
	Parameters []Parameter
	// Retries is the history of manual retries. Their parameters override those in JSON.
	Retries []RetryRecord
}

// Source returns the JSON of the spec that runs.
func (s *Spec) Source() []byte {
	if s.Linked != nil {
		return s.Linked
	}
	return s.JSON
}

func (*Spec) Table() Table  { return TableSpecs }
func (s *Spec) Key() string { return s.Workflow.Key() }

// Name finds a workflow by its name. A deleted workflow gives its name up at once.
type Name struct {
	Namespace string
	Name      string
	Workflow  WorkflowID
}

// NameKey is the key of a Name or a ConfigMap.
func NameKey(namespace, name string) string { return string(newKey().text(namespace).text(name)) }

// NamespaceKey is the prefix of a namespace's Name, Listing and ConfigMap keys.
func NamespaceKey(namespace string) string { return string(newKey().text(namespace)) }

func (*Name) Table() Table  { return TableNames }
func (n *Name) Key() string { return NameKey(n.Namespace, n.Name) }

// Listing places a workflow in a list, newest first. It has one under its namespace and one under AllNamespaces.
// Keeping this apart from the header spares the hot table a second index.
type Listing struct {
	Namespace string
	Workflow  WorkflowID
}

func (*Listing) Table() Table { return TableListings }
func (l *Listing) Key() string {
	return string(newKey().text(l.Namespace).descending(int64(l.Workflow)))
}

func (w *Workflow) StepName(s *Step) string { return w.Name + s.Path }

// DisplayName is a step's short name, which users see and selectors match.
func (w *Workflow) DisplayName(s *Step) string { return cmp.Or(s.DisplayName, w.StepName(s)) }

// WorkflowRef names a workflow. Name may be Latest.
type WorkflowRef struct {
	Namespace, Name string
	// Archived looks in the archive instead, for the newest workflow of that name or the one with that UID.
	Archived bool
}

// Latest names the newest workflow of a namespace.
const Latest = "@latest"

// InNamespace implements msg.Namespaced.
func (r WorkflowRef) InNamespace() string { return r.Namespace }

// ArgoID is Argo's ID for the step at path. It is only 32 bits wide, so it is for display and never a key.
func ArgoID(workflow, path string) string {
	if path == "" {
		return workflow
	}
	return workflow + "-" + nameHash(workflow+path)
}

// PodName is the name that Argo gives the pod of the step at path. template is empty for an inline one.
func PodName(workflow, path, template string) string {
	if path == "" {
		return workflow
	}
	prefix := workflow
	if template != "" {
		prefix += "-" + template
	}
	const maxPrefix = 242
	return prefix[:min(len(prefix), maxPrefix)] + "-" + nameHash(workflow+path)
}

func nameHash(name string) string {
	h := fnv.New32a()
	_, _ = h.Write([]byte(name))
	return strconv.FormatUint(uint64(h.Sum32()), 10)
}
