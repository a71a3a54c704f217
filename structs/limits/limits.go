// Package limits names the bounds that Weir puts on its input and its own work.
// It imports nothing of Weir's, so any package may use it. docs/reference/limits.md lists the values.
package limits

import (
	"fmt"
	"strings"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// Limit is one named bound.
type Limit struct {
	Name string
	Max  int
}

// Check returns an *ExceededError if n is above the limit. what names the thing measured.
func (l Limit) Check(what string, n int) error {
	if n <= l.Max {
		return nil
	}
	return &ExceededError{Limit: l, What: what}
}

// ExceededError is the refusal of something that is too large.
type ExceededError struct {
	Limit Limit
	What  string
}

func (e *ExceededError) Error() string {
	return fmt.Sprintf("%s exceeds the limit %s (%d)", e.What, e.Limit.Name, e.Limit.Max)
}

// Files and requests.
var (
	RequestBytes = Limit{"request-bytes", 16 * mib}
	YAMLDepth    = Limit{"yaml-depth", 200}
	// YAMLNodes counts values after aliases are expanded.
	YAMLNodes = Limit{"yaml-nodes", 2_000_000}
	// FileErrors is how many errors are reported for one file.
	FileErrors = Limit{"file-errors", 1000}
	// InboxWrites is how many writes may wait for the leader's loop.
	InboxWrites = Limit{"inbox-writes", 4096}
	// ConfigMapBytes and SecretBytes are Kubernetes' own bounds.
	ConfigMapBytes = Limit{"configmap-bytes", mib}
	SecretBytes    = Limit{"secret-bytes", mib}
	RequestIDBytes = Limit{"request-id-bytes", 256}
	PageItems      = Limit{"page-items", 10_000}
	// PageBytes ends a page early. It counts the items as they are in memory, and a page has at least one.
	PageBytes = Limit{"page-bytes", 16 * mib}
	// FileObjects is how many objects one request may store.
	FileObjects = Limit{"file-objects", 1000}
	// ActionTextBytes bounds the node field selector and the message of an action, and ActionParameters how many it sets.
	ActionTextBytes  = Limit{"action-text-bytes", 4 * kib}
	ActionParameters = Limit{"action-parameters", 1000}
	// OptionValues counts the keys and values in a JSON body of options.
	OptionValues = Limit{"option-values", 10_000}
	// QuerySteps bounds the steps that one parameter of a query names.
	QuerySteps = Limit{"query-steps", 1000}
)

// Workflows.
var (
	// WorkflowSteps leaves room for the groups around a million tasks.
	WorkflowSteps  = Limit{"workflow-steps", 1_100_000}
	WorkflowBytes  = Limit{"workflow-bytes", 2 * gib}
	LoopItems      = Limit{"loop-items", 1_000_000}
	TemplateDepth  = Limit{"template-depth", 100}
	ParameterBytes = Limit{"parameter-bytes", 4 * mib}
	// ReferenceMatches bounds the comparisons of references with tags against the names of stored templates.
	ReferenceMatches = Limit{"reference-matches", 5_000_000}
	// TaskBytes bounds a task's rendered command, script, environment and mounted files, and also its outputs.
	TaskBytes = Limit{"task-bytes", 16 * mib}
	// MountedFiles counts the mounts of one task and their files.
	MountedFiles = Limit{"mounted-files", 10_000}
	// DemandBytes bounds what a task asks of its node, as JSON. It names the task's queue.
	DemandBytes = Limit{"demand-bytes", 16 * kib}
	// TaskDevices bounds how many devices of one kind a task asks for. It is told the index of each.
	TaskDevices = Limit{"task-devices", 10_000}
	// TaskPorts bounds the ports that a task takes of a shared network. A daemon also takes those of the daemons beside it.
	TaskPorts = Limit{"task-ports", 1000}
	// FailedStarts bounds how often one attempt is placed again after a fault of its node, and DeclinedStarts after a node gave it back on purpose.
	FailedStarts   = Limit{"failed-starts", 10}
	DeclinedStarts = Limit{"declined-starts", 100}
	// AvoidedNodes is how many nodes a task remembers its failed starts on, and how many its earlier attempts' failures.
	AvoidedNodes = Limit{"avoided-nodes", 32}
	// NodeImages is how many of a node's images the servers remember, for placement.
	NodeImages = Limit{"node-images", 64}
	// GraceSeconds bounds the time between SIGTERM and SIGKILL that a task asks for.
	GraceSeconds = Limit{"grace-seconds", 7 * 24 * 3600}
	// ItemNameBytes is how much of a loop item is shown in its step's name.
	ItemNameBytes = Limit{"item-name-bytes", 512}
	StepLocks     = Limit{"step-locks", 32}
	LockNameBytes = Limit{"lock-name-bytes", kib}
)

// Artifacts.
var (
	// ArtifactBytes bounds an artifact both as it is stored and unpacked.
	ArtifactBytes     = Limit{"artifact-bytes", 256 * gib}
	ArtifactEntries   = Limit{"artifact-entries", 2_000_000}
	ArtifactNameBytes = Limit{"artifact-name-bytes", 4 * kib}
	// ArtifactTries bounds the requests in a row for an HTTP artifact that fail without getting further.
	ArtifactTries = Limit{"artifact-tries", 6}
	// ZipIndexBytes bounds a zip file's list of entries, which is read into memory.
	ZipIndexBytes = Limit{"zip-index-bytes", 32 * mib}
)

// What a node keeps of finished allocations.
var (
	// NodeRecords bounds a node's records of allocations that have no files there, because they left none or were evicted.
	NodeRecords = Limit{"node-records", 4_000_000}
	// EvictionBatch is how many allocations a node evicts at once, or asks the servers about.
	EvictionBatch = Limit{"eviction-batch", 4096}
)

// The cluster as a whole.
var (
	// Beyond StateSteps or StateBytes, submissions and retries from the archive are refused.
	StateSteps = Limit{"state-steps", 4_000_000}
	StateBytes = Limit{"state-bytes", 4 * gib}
	// Namespaces bounds those that have workflows, in the archive or not, or remembered evictions.
	Namespaces = Limit{"namespaces", 100_000}
	Tokens     = Limit{"tokens", 10_000}
	// TokenRights is the number of namespaces that one token may name.
	TokenRights = Limit{"token-rights", 1000}
)

// The objects that users store beside workflows: ConfigMaps, Secrets, templates, CronWorkflows, volume claims and the limits of semaphores.
var (
	NamespaceObjects     = Limit{"namespace-objects", 10_000}
	NamespaceObjectBytes = Limit{"namespace-object-bytes", 128 * mib}
	// These two are shared, as Admits describes.
	ClusterObjects     = Limit{"cluster-objects", 200_000}
	ClusterObjectBytes = Limit{"cluster-object-bytes", gib}
)

// SmallNamespace says which namespaces are small: those that have at most one part in so many of what they may.
const SmallNamespace = 100

// Admits reports whether a namespace may add to a total that all namespaces share, and that is bounded by most.
// A small namespace may go a quarter beyond, so that the large ones cannot shut it out.
func Admits[N int | int64](most, total N, isSmall bool) bool {
	return total <= most || isSmall && total-most <= most/4
}

// Manual retries of one workflow.
var (
	ManualRetries = Limit{"manual-retries", 1000}
	// RetryHistoryBytes bounds the parameters, selectors and messages that they record.
	RetryHistoryBytes = Limit{"retry-history-bytes", 32 * mib}
)

// Nodes that are lost or have left.
var (
	AbsentNodes = Limit{"absent-nodes", 5000}
	// Beyond PendingCleanups in all, an absent node gets no further orders to remove files that its disk budget covers.
	PendingCleanups = Limit{"pending-cleanups", 100_000}
)

// OrphanAge is how long the keyed artifacts of a purged node are remembered.
const OrphanAge = 30 * 24 * time.Hour

// Backups.
var (
	BackupBytes = Limit{"backup-bytes", 1024 * gib}
	// BackupTransfers bounds the saves and restores that one server has in progress.
	BackupTransfers = Limit{"backup-transfers", 4}
)

// BackupTimeout bounds a save or an upload, since the first pins old rows on the server's disk and the second holds a spool there.
const BackupTimeout = 24 * time.Hour

// SupervisorLogBytes is the size beyond which a node's supervisor.log replaces supervisor.log.1.
var SupervisorLogBytes = Limit{"supervisor-log-bytes", 10 * mib}

// History.
var (
	// FinishedBytes bounds the finished workflows outside the archive: all without a ttlStrategy together, and each namespace's with one.
	FinishedBytes = Limit{"finished-bytes", 4 * gib}
	// Evictions is how many of a namespace's evicted workflows are remembered.
	Evictions = Limit{"evictions", 100_000}
)

// What each namespace keeps on the servers' disks beside its workflows.
var (
	// CacheBytes bounds the entries of its memoization caches. Beyond it, the least recently used are evicted.
	CacheBytes = Limit{"cache-bytes", gib}
	// IdempotencyBytes bounds the records of its request IDs. Beyond it, submissions that have one are refused.
	IdempotencyBytes = Limit{"idempotency-bytes", 4 * gib}
)

const (
	// CacheSlackBytes is how far eviction may lag behind before no further entry is saved.
	CacheSlackBytes = 64 * mib
	// CacheUseInterval is the least time between two hits that both write to their entry.
	CacheUseInterval = time.Hour
)

// RecentBytes is about how much memory a server gives to finished workflows. The older ones are on its disk.
const RecentBytes = 8 * mib

// IndexedLabels is the most labels that a workflow may have and still be found by them through the index.
const IndexedLabels = 64

// CronRunning bounds the unfinished workflows of one CronWorkflow, and so the plan that replaces or deletes them.
var CronRunning = Limit{"cron-running", 256}

// Expressions. The budgets count work, not time, so that every run agrees on the outcome.
var (
	ExpressionNodes      = Limit{"expression-nodes", 10_000}
	ExpressionOperations = Limit{"expression-operations", 5_000_000}
	ExpressionBytes      = Limit{"expression-bytes", 64 * mib}
	// DependsDepth bounds the parentheses of a `depends` expression.
	DependsDepth = Limit{"depends-depth", 100}
	// ExpressionDepth bounds the lists and maps inside a value of an expression.
	ExpressionDepth = Limit{"expression-depth", 1000}
)

// Plans. A pass starts no further work once its plan has reached either bound.
const (
	PlanRows  = 256
	PlanBytes = 512 * kib
)

// Raft's log. Each bound in bytes lets a single larger entry through.
var (
	RaftCacheBytes  = Limit{"raft-cache-bytes", 4 * mib}
	RaftAppendBytes = Limit{"raft-append-bytes", 4 * mib}
	// RaftTrailingEntries and RaftTrailingBytes bound what stays in the log after a snapshot has covered it.
	RaftTrailingEntries = Limit{"raft-trailing-entries", 1024}
	RaftTrailingBytes   = Limit{"raft-trailing-bytes", 64 * mib}
)

// Handshakes bounds the connections to the RPC port that have yet to say who they are, and all those to the gossip port.
var Handshakes = Limit{"handshakes", 1024}

// Task logs.
const (
	LogFileBytes = 10 * mib
	LogFiles     = 5
	LogLineBytes = 64 * kib
)

// The ends of failed tasks' logs, which the servers keep.
var (
	LogTailBytes = Limit{"log-tail-bytes", 4 * kib}
	// Beyond WorkflowLogTailBytes in one workflow, each further tail has at most ShortLogTailBytes.
	WorkflowLogTailBytes = Limit{"workflow-log-tail-bytes", mib}
	ShortLogTailBytes    = Limit{"short-log-tail-bytes", 256}
)

// Times.
const (
	DefaultQueryWait = 5 * time.Minute
	MaxQueryWait     = 10 * time.Minute
	EvictionAge      = 90 * 24 * time.Hour
	RequestIDAge     = 24 * time.Hour
	DefaultGrace     = 30 * time.Second
	// MinLease outlasts an election, of about two seconds, and the heartbeats around it.
	MinLease = 5 * time.Second
)

// Timeouts for callers of the HTTP API. None covers the time between a request and its reply, in which a blocking query waits.
const (
	HeaderTimeout  = 10 * time.Second
	RequestTimeout = time.Minute
	IdleTimeout    = 2 * time.Minute
	// ReplyTimeout is for reading a reply, or one part of a long one.
	ReplyTimeout = time.Minute
	// StreamTimeout is for the next part of a log, a watch or a backup. It is long because the other end may be a pager or a pipe.
	StreamTimeout = 10 * time.Minute
	// MemoryWait is how long a request waits for its part of RequestMemory.
	MemoryWait = 30 * time.Second
	// SlowReaderTimeout takes the place of the others for a reply whose memory another request waits for.
	SlowReaderTimeout = 5 * time.Second
)

// Timeouts for other agents.
const (
	HandshakeTimeout = 3 * time.Second
	// SilenceTimeout is how long a server keeps a connection on which nothing arrives, not even a ping.
	SilenceTimeout = 10 * time.Second
	// StallTimeout is how long a call's request or reply may make no progress.
	StallTimeout = time.Minute
)

// What one agent takes on at once.
var (
	HTTPConnections = Limit{"http-connections", 32_768}
	// HeaderBytes bounds a request's first line and headers.
	HeaderBytes = Limit{"header-bytes", 64 * kib}
	// HeldBodyBytes bounds the bodies of all requests that are being read or served.
	HeldBodyBytes   = Limit{"held-body-bytes", 128 * mib}
	NodeConnections = Limit{"node-connections", 10_000}
	// RequestMemory bounds the memory for all replies and parses together. An agent with little memory lowers it.
	RequestMemory = Limit{"request-memory", 256 * mib}
	// RPCCalls bounds the open calls on one connection. It leaves room for all the queries that an agent passes on.
	RPCCalls = Limit{"rpc-calls", 65_536}
	// RPCMessageBytes leaves room for the largest workflow with its steps.
	RPCMessageBytes = Limit{"rpc-message-bytes", 2*gib - 1}
	// RPCHeadBytes bounds the messages of a handshake, and those that announce a call.
	RPCHeadBytes = Limit{"rpc-head-bytes", 128 * kib}
)

// StreamPartBytes is about how much of a backup or of a large workflow travels between two agents at a time.
const StreamPartBytes = mib

// The move of a drained node's files.
var (
	// MoveReceivers is how many receivers one drain tries.
	MoveReceivers = Limit{"move-receivers", 3}
	// MoveDepth bounds the nesting of folders in a claim that moves, since each level holds a descriptor open.
	MoveDepth = Limit{"move-depth", 256}
	// Relocations bounds the rows that say where files have moved.
	Relocations = Limit{"relocations", 10_000}
)

// Images under the oci driver.
var (
	// ImageLayers is Docker's limit too. The names of that many layers fit in the options of one mount.
	ImageLayers = Limit{"image-layers", 127}
	// ImageDocumentBytes bounds an index, a manifest or a config.
	ImageDocumentBytes = Limit{"image-document-bytes", 4 * mib}
	ImageBytes         = Limit{"image-bytes", 128 * gib}
	ImageFiles         = Limit{"image-files", 4_000_000}
	// ImageNameBytes bounds the names and attributes of an image's entries, since those of folders, whiteouts and links stay in memory.
	ImageNameBytes = Limit{"image-name-bytes", 512 * mib}
	// ImagePathDepth bounds the parts of a path, since each use of a path walks all of it.
	ImagePathDepth = Limit{"image-path-depth", 256}
	// ImageIndexDepth is how many indexes may lead to a manifest.
	ImageIndexDepth = Limit{"image-index-depth", 3}
	// ImageLogins bounds the logins that a node remembers as good for one image.
	ImageLogins = Limit{"image-logins", 32}
)

// What a task with a network of its own may have open to the outside.
var (
	TaskConnections = Limit{"task-connections", 1024}
	TaskUDPFlows    = Limit{"task-udp-flows", 256}
)

// DefaultPageItems is the length of a page whose request names none.
const DefaultPageItems = 1000

// Nomad jobspecs.
var (
	JobBytes = Limit{"job-bytes", mib}
	JobDepth = Limit{"job-depth", 50}
	// JobConstraints counts a task's constraints with those of its group and job, of which it gets a copy.
	JobConstraints = Limit{"job-constraints", 32}
)

// Shorten cuts a text that is longer than maxBytes at a whole character, and marks the cut.
func Shorten(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "..."
}
