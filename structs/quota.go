package structs

// Quota counts what a namespace's caches and request IDs take on the servers' disks. A namespace that has neither has no row.
// The request IDs of writes to the cluster as a whole are counted under AllNamespaces.
type Quota struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Namespace string
	// CacheBytes sums the Bytes of its caches that are not Dropped.
	CacheBytes int
	// CacheFrom is at most the UsedAt of any of their entries. It serves as ClassTally.From does.
	CacheFrom Time
	// RequestBytes sums the Bytes of its Requests.
	RequestBytes int
}

func (*Quota) Table() Table  { return TableQuotas }
func (f *Quota) Key() string { return NamespaceKey(f.Namespace) }
