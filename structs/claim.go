package structs

import (
	"strconv"
	"strings"
)

// ClaimName names one of a workflow's volumeClaimTemplates, or with Workflow zero a PersistentVolumeClaim.
type ClaimName struct {
	Workflow        WorkflowID
	Namespace, Name string
}

// Claim binds a claim to the node on which it was first mounted. A Relocation may say that its folder has moved since.
type Claim struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ClaimName
	Node     NodeID
	NodeName string
	// Folder is the claim's folder on the node. Names are never reused, so a late clean-up cannot remove a newer claim.
	Folder string
	// UID is that of the PersistentVolumeClaim.
	UID string
	// OutlastsFailure keeps the claim when its workflow fails, so that a retry finds the data.
	OutlastsFailure bool
	// Fresh lets the node make the folder, until a task that mounts it has started. Format 1 did not record that, so its claims count as used.
	Fresh bool
	// Mounts counts the allocations that were given it while it was Fresh, less those that never started. At zero it comes free again.
	Mounts int
}

func (*Claim) Table() Table  { return TableClaims }
func (c *Claim) Key() string { return c.Workflow.Key() + NameKey(c.Namespace, c.Name) }

// ClaimFolder names the folder of the nth claim that an allocation is the first to mount.
func ClaimFolder(id AllocationID, n int) string { return id.String() + "-" + strconv.Itoa(n) }

// Allocation returns the allocation that first mounted the claim, or zero if the folder's name is not ClaimFolder's.
func (c *Claim) Allocation() AllocationID {
	digits, _, _ := strings.Cut(c.Folder, "-")
	id, _ := strconv.ParseUint(digits, 10, 64)
	return AllocationID(id)
}

// ClaimUse counts the successful tasks that have mounted one of a workflow's own claims. It stays after the Claim is gone,
// so that a retry can tell that the data of those tasks is lost.
type ClaimUse struct {
	Name  string
	Tasks int
	// Step is one of those tasks, or zero.
	Step Seq
}

// Pin ties a task to the node that has one of its claims.
type Pin struct {
	Claim    string `json:"claim"`
	Node     NodeID `json:"node"`
	NodeName string `json:"nodeName"`
	// Folder is set if the claim was Fresh. The tasks that wait for it then have queues of their own, in case it comes free again.
	Folder string `json:"folder,omitempty"`
	// Optional is set for a daemon that does not mount the claim, and only goes there for the sake of later tasks.
	Optional bool `json:"optional,omitempty"`
}
