package structs

// ClaimName names one of a workflow's volumeClaimTemplates, or with Workflow zero a PersistentVolumeClaim.
type ClaimName struct {
	Workflow        WorkflowID
	Namespace, Name string
}

// Claim binds a claim to the node on which it was first mounted.
type Claim struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ClaimName
	Node     NodeID
	NodeName string
	// Folder is the node's name for it. No later claim has the same, so a slow clean-up harms none.
	Folder string
	// UID is that of the PersistentVolumeClaim.
	UID string
	// OutlastsFailure keeps a workflow's claim for a retry.
	OutlastsFailure bool
}

func (*Claim) Table() Table  { return TableClaims }
func (c *Claim) Key() string { return c.Workflow.Key() + NameKey(c.Namespace, c.Name) }

// ClaimUse counts the successful tasks that have mounted one of a workflow's own claims. It outlasts the Claim,
// so that a retry which keeps those tasks does not take an empty folder for their work.
type ClaimUse struct {
	Name  string
	Tasks int
	// Step is one of them, or zero.
	Step Seq
}

// Pin ties a task to the node that has one of its claims.
type Pin struct {
	Claim    string `json:"claim"`
	Node     NodeID `json:"node"`
	NodeName string `json:"nodeName"`
}
