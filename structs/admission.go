package structs

// Occupancy counts the admitted, unfinished workflows of a namespace, or of AllNamespaces. A count of zero has no row.
type Occupancy struct {
	Namespace string
	Workflows int
}

func (*Occupancy) Table() Table  { return TableOccupancies }
func (o *Occupancy) Key() string { return NamespaceKey(o.Namespace) }

// AdmissionQueue holds the workflows of a namespace that wait to start. Each namespace has its own, so a full one holds up no other.
func AdmissionQueue(namespace string) Queue { return Queue{Kind: QueueAdmission, Name: namespace} }

// The settings that bound how many workflows run at once. The key "namespaceParallelism.NAME" sets the bound of one namespace.
const (
	SettingParallelism          = "parallelism"
	SettingNamespaceParallelism = "namespaceParallelism"
)
