package structs

// ArchiveOf names the list of the archived workflows of a namespace, or of AllNamespaces.
func ArchiveOf(namespace string) string { return "archive/" + namespace }

// ArchivedName is an index of archived workflows by name, newest first. Each workflow is also listed under its UID.
type ArchivedName struct {
	Namespace string
	Name      string
	Workflow  WorkflowID
}

func (*ArchivedName) Table() Table { return TableArchivedNames }
func (n *ArchivedName) Key() string {
	return NameKey(n.Namespace, n.Name) + string(newKey().descending(int64(n.Workflow)))
}

// Chunk is some of a packed workflow's rows, compressed. Chunks are numbered from 0.
type Chunk struct {
	Workflow WorkflowID
	Number   int
	Data     []byte
}

func (*Chunk) Table() Table { return TableChunks }
func (c *Chunk) Key() string {
	return string(newKey().number(uint64(c.Workflow)).number(uint64(c.Number)))
}
