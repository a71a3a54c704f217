package state

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	iradix "github.com/hashicorp/go-immutable-radix"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// What users store beside workflows is in every server's memory, so it is counted by namespace. The counts are part of the census.
// They follow from the rows, so no writer can forget them, and older data needs no migration.

// Footprint is the number of some stored objects, and roughly the memory that they take.
type Footprint struct{ Objects, Bytes int }

func (f Footprint) plus(other Footprint, times int) Footprint {
	return Footprint{f.Objects + times*other.Objects, f.Bytes + times*other.Bytes}
}

// capped is what a namespace counts for in the cluster's total. One that was above its limits before they came takes no more from the others.
func (f Footprint) capped() Footprint {
	return Footprint{min(f.Objects, limits.NamespaceObjects.Max), min(f.Bytes, limits.NamespaceObjectBytes.Max)}
}

// objectTables have the rows that FootprintOf counts.
var objectTables = [...]structs.Table{structs.TableConfigMaps, structs.TableSecrets, structs.TableObjects, structs.TableLocks}

// FootprintOf returns a row's namespace and footprint. The footprint is zero for a row that is not a stored object, and for nil.
// A lock is one only if its row holds a limit that a user has set. The cluster's settings are left out, so they can always be changed.
func FootprintOf(row structs.Row) (namespace string, _ Footprint) {
	switch r := row.(type) {
	case *structs.ConfigMap:
		if !r.IsSettings() {
			return r.Namespace, footprint(0, r.Labels, r.Annotations, r.Data, r.BinaryData, r.Overridden)
		}
	case *structs.Secret:
		return r.Namespace, footprint(len(r.Type), r.Labels, r.Annotations, r.Data)
	case *structs.Object:
		return r.Namespace, footprint(len(r.JSON), r.Labels, r.Annotations)
	case *structs.Lock:
		if namespace, kind, _ := structs.SplitLockName(r.Name); kind == structs.LockDatabase && !r.Mutex {
			return namespace, footprint(len(r.Name))
		}
	}
	return "", Footprint{}
}

func footprint(bytes int, fields ...map[string]string) Footprint {
	const forObject, forEntry = 1024, 64
	for _, entries := range fields {
		for key, value := range entries {
			bytes += forEntry + len(key) + len(value)
		}
	}
	return Footprint{Objects: 1, Bytes: forObject + bytes}
}

// footprints has the footprint of each namespace that has objects. A copy is not affected by later changes.
type footprints struct {
	// byNamespace is nil while there has been no object.
	byNamespace *iradix.Tree
	total       Footprint
}

func (f *footprints) of(namespace string) (own Footprint) {
	if f.byNamespace != nil {
		found, _ := f.byNamespace.Get([]byte(namespace))
		own, _ = found.(Footprint)
	}
	return own
}

// replace counts one row in the place of another with the same key. Either may be nil.
func (f *footprints) replace(before, after structs.Row) {
	oldNamespace, old := FootprintOf(before)
	newNamespace, next := FootprintOf(after)
	if old == next {
		return
	}
	namespace := cmp.Or(oldNamespace, newNamespace)
	was := f.of(namespace)
	is := was.plus(old, -1).plus(next, 1)
	f.total = f.total.plus(was.capped(), -1).plus(is.capped(), 1)
	if f.byNamespace == nil {
		f.byNamespace = iradix.New()
	}
	if is.Objects == 0 {
		f.byNamespace, _, _ = f.byNamespace.Delete([]byte(namespace))
	} else {
		f.byNamespace, _, _ = f.byNamespace.Insert([]byte(namespace), is)
	}
}

// Footprints yields the footprint of each namespace that has objects, by name. ClusterWorkflowTemplates are in the namespace "".
func (v *View) Footprints() iter.Seq2[string, Footprint] {
	return func(yield func(string, Footprint) bool) {
		if tree := v.census.footprints.byNamespace; tree != nil {
			tree.Root().Walk(func(namespace []byte, own any) bool { return !yield(string(namespace), own.(Footprint)) })
		}
	}
}

// CheckRoom returns an error if putting the rows would take a namespace or the cluster beyond a limit on objects.
// Only growth is refused, so a namespace that is beyond a limit already can still replace and shrink what it has.
func (d *Draft) CheckRoom(rows ...structs.Row) error {
	if len(rows) == 0 {
		return nil
	}
	before := d.census.footprints
	for _, table := range objectTables {
		for _, c := range d.tables[table].changes {
			before.replace(c.before, c.after)
		}
	}
	after, namespaces := before, map[string]bool{}
	for _, row := range rows {
		after.replace(d.Get(row.Table(), row.Key()), row)
		namespace, _ := FootprintOf(row)
		namespaces[namespace] = true
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		was, is, owner := before.of(namespace), after.of(namespace), "in namespace "+namespace
		if namespace == "" {
			owner = "outside namespaces"
		}
		if err := cmp.Or(
			checkGrowth("number", owner, was.Objects, is.Objects, after.total.Objects, limits.NamespaceObjects, limits.ClusterObjects),
			checkGrowth("size", owner, was.Bytes, is.Bytes, after.total.Bytes, limits.NamespaceObjectBytes, limits.ClusterObjectBytes),
		); err != nil {
			return err
		}
	}
	return nil
}

// checkGrowth checks one measure of a namespace's objects against its own limit, and then the total against the cluster's.
func checkGrowth(measure, owner string, was, is, total int, own, shared limits.Limit) error {
	const remedy = "delete some ConfigMaps, Secrets, templates, CronWorkflows, volume claims or semaphore limits"
	if is <= was {
		return nil
	}
	if err := own.Check("the "+measure+" of the objects "+owner, is); err != nil {
		return fmt.Errorf("%w; %s there", err, remedy)
	}
	if limits.Admits(shared.Max, total, is <= own.Max/limits.SmallNamespace) {
		return nil
	}
	return fmt.Errorf("%w; %s. The metrics weir_objects and weir_object_bytes show which namespaces have most",
		shared.Check("the "+measure+" of the objects in all namespaces", total), remedy)
}
