package state

import "github.com/weirflow/weir/structs"

// Weight estimates a row's encoded size. It need only be right about the parts that users can make large.
func Weight(row structs.Row) int {
	const fixed = 128
	switch r := row.(type) {
	case nil:
		return 0
	case *structs.Step:
		return 2*fixed + r.TextBytes()
	case *structs.Global:
		if r.Artifact != nil {
			return fixed + r.Artifact.Weight()
		}
		return fixed
	case *structs.KeyedArtifact:
		return fixed + r.Artifact.Weight()
	case *structs.Disposal:
		return fixed + r.Artifact.Weight()
	case *structs.Waiter:
		// The step holds a second copy of the queue's name.
		return fixed + 2*(len(r.Queue.Name)+failedStartsWeight(r.FailedStarts))
	case *structs.LargeValue:
		return fixed + r.Bytes()
	case *structs.SecretText:
		return fixed + len(r.Text)
	case *structs.BackupPart:
		return fixed + len(r.Data)
	case *structs.Chunk:
		return fixed + len(r.Data)
	case *structs.Spec:
		return fixed + len(r.JSON) + len(r.Linked) + structs.ObjectBytes(r.Templates) + structs.ParametersWeight(r.Parameters) + r.RetryBytes()
	case *structs.Allocation:
		return fixed + r.Task.Bytes() + r.Task.SecretBytes() + failedStartsWeight(r.FailedStarts)
	case *structs.ConfigMap:
		return fixed + r.Bytes()
	case *structs.CacheEntry:
		return fixed + len(r.Name) + len(r.Text)
	case *structs.Object:
		return fixed + len(r.JSON)
	case *structs.Secret:
		return fixed + r.Bytes()
	default:
		return fixed
	}
}

func failedStartsWeight(f *structs.FailedStarts) int {
	if f == nil {
		return 0
	}
	return 64*len(f.Latest) + len(f.Describe())
}
