package inventory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/weirflow/weir/client/artifact/held"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Claims, and artifacts that were saved under a key, are kept until a user lets go of them. So they have a budget of their own,
// under which nothing is evicted and new ones are refused. Sharing the other budget would let one claim push out everybody's logs.

// KeepBudget bounds the room that claims and keyed artifacts take. The zero value is the default.
type KeepBudget struct{ Budget }

func (b *KeepBudget) orDefault() *Budget { return new(cmp.Or(b.Budget, Budget{Percent: 50})) }

func (b *KeepBudget) String() string { return b.orDefault().String() }

// Kept names a claim's folder, or that of an allocation's keyed artifacts.
type Kept struct {
	Claim bool
	Name  string
}

// KeyedBy names the folder of the artifacts that an allocation has saved under keys.
func KeyedBy(id structs.AllocationID) Kept { return Kept{Name: id.String()} }

// KeptUse is the room that one namespace's claims and keyed artifacts take.
type KeptUse struct{ Claims, Keyed int64 }

// keptBucket has each Kept's size and namespace, and keptSizesBucket the sums by kind and namespace. Both are made when first needed.
var keptBucket, keptSizesBucket = []byte("kept"), []byte("kept-sizes")

const claimPrefix, keyedPrefix = "c", "k"

func (k Kept) prefix() string {
	if k.Claim {
		return claimPrefix
	}
	return keyedPrefix
}

func (k Kept) key() []byte { return []byte(k.prefix() + k.Name) }

func (v *Inventory) keptArea(claims bool) string {
	if claims {
		return v.dir.Claims()
	}
	return held.Area(v.dir.Artifacts(), true)
}

// keptRecord is a value of keptBucket. The zero value stands for none.
type keptRecord struct {
	namespace string
	bytes     int64
}

func (x index) kept(k Kept) (record keptRecord) {
	if b := x.Bucket(keptBucket); b != nil {
		namespace, size, _ := bytes.Cut(b.Get(k.key()), []byte{0})
		record = keptRecord{string(namespace), decodeNumber(size)}
	}
	return record
}

func (x index) putKept(k Kept, record keptRecord) error {
	b, err := x.CreateBucketIfNotExists(keptBucket)
	_, sizesErr := x.CreateBucketIfNotExists(keptSizesBucket)
	if err := cmp.Or(err, sizesErr); err != nil {
		return err
	}
	old := x.kept(k)
	err = errors.Join(x.add(keptSizesBucket, []byte(k.prefix()+old.namespace), -old.bytes), x.add(keptSizesBucket, []byte(k.prefix()+record.namespace), record.bytes))
	if record.bytes == 0 {
		return errors.Join(err, b.Delete(k.key()))
	}
	return errors.Join(err, b.Put(k.key(), append([]byte(record.namespace+"\x00"), encodeNumber(record.bytes)...)))
}

// MeasureKept records the room that some folders take now. Each comes with its namespace, or with "" if the caller does not know that.
func (v *Inventory) MeasureKept(ctx context.Context, folders map[Kept]string) error {
	records := map[Kept]keptRecord{}
	for k, size := range v.sizesOf(ctx, folders) {
		records[k] = keptRecord{folders[k], size}
	}
	err := v.view(func(x index) error {
		for k, record := range records {
			old := x.kept(k)
			record.namespace = cmp.Or(record.namespace, old.namespace, x.namespaceOf(k))
			records[k] = record
			if record == old || record.bytes+old.bytes == 0 {
				delete(records, k)
			}
		}
		return nil
	})
	if err := cmp.Or(ctx.Err(), err); err != nil || len(records) == 0 {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.update(func(x index) (err error) {
		for k, record := range records {
			err = errors.Join(err, x.putKept(k, record))
		}
		return err
	})
}

// namespaceOf returns the namespace of the allocation that made a folder, if that still has its entry.
func (x index) namespaceOf(k Kept) string {
	digits, _, _ := strings.Cut(k.Name, "-")
	id, _ := strconv.ParseUint(digits, 10, 64)
	entry, _ := x.get(structs.AllocationID(id)) // Other readers report any damage.
	return cmp.Or(entry, &Entry{}).Namespace
}

// sizesOf returns the room that each folder takes, or zero if it is missing.
func (v *Inventory) sizesOf(ctx context.Context, folders map[Kept]string) map[Kept]int64 {
	sizes := map[Kept]int64{}
	var closed []string
	for k := range folders {
		dir, denied := filepath.Join(v.keptArea(k.Claim), k.Name), false
		if k.Claim {
			sizes[k], denied = measureClaim(ctx, dir)
		} else {
			sizes[k], _ = measure(dir)
		}
		if denied {
			closed = append(closed, k.Name)
		}
	}
	for names := range slices.Chunk(closed, limits.EvictionBatch.Max) {
		var printed bytes.Buffer
		// If this fails, as where user namespaces are forbidden, what the agent could read still counts.
		if err := measuring.Run(ctx, userns.Call{Args: append([]string{v.dir.Claims()}, names...), Out: &printed}); err != nil {
			break
		}
		for i, size := range strings.Fields(printed.String()) {
			sizes[Kept{Claim: true, Name: names[i]}], _ = strconv.ParseInt(size, 10, 64)
		}
	}
	return sizes
}

// measuring takes a folder and names in it, and prints their sizes. It can enter the folders of containers' other users.
var measuring = userns.NewJob("measure", func(ctx context.Context, call userns.Call) error {
	for _, name := range call.Args[1:] {
		size, _ := measureClaim(ctx, filepath.Join(call.Args[0], name))
		fmt.Fprintln(call.Out, size)
	}
	return nil
})

// measureClaim leaves out what this process may not read, and reports whether there was any.
func measureClaim(ctx context.Context, dir string) (size int64, denied bool) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		denied = denied || errors.Is(err, fs.ErrPermission)
		// Only blocks count, since a claim may have sparse files. Each hard link counts for its part.
		if err == nil {
			stat, links := info.Sys().(*syscall.Stat_t), int64(1)
			if !info.IsDir() {
				links = max(int64(stat.Nlink), 1)
			}
			size += max(stat.Blocks*blockBytes/links, 1)
		}
		return ctx.Err()
	})
	return size, denied
}

// SurveyKept measures every folder that is on the disk or in the index, a batch at a time.
func (v *Inventory) SurveyKept(ctx context.Context) error {
	for after := []byte{}; ; {
		missing := map[Kept]string{}
		var recorded []Kept
		err := v.view(func(x index) error {
			if b := x.Bucket(keptBucket); b != nil {
				c := b.Cursor()
				for key, _ := c.Seek(after); key != nil && len(recorded) < limits.EvictionBatch.Max; key, _ = c.Next() {
					recorded = append(recorded, Kept{Claim: string(key[:1]) == claimPrefix, Name: string(key[1:])})
				}
			}
			return nil
		})
		if err != nil || len(recorded) == 0 {
			return cmp.Or(err, v.surveyArea(ctx, true), v.surveyArea(ctx, false))
		}
		for _, k := range recorded {
			if _, err := os.Lstat(filepath.Join(v.keptArea(k.Claim), k.Name)); err != nil {
				missing[k] = ""
			}
		}
		if err := v.MeasureKept(ctx, missing); err != nil {
			return err
		}
		after = append(recorded[len(recorded)-1].key(), 0)
	}
}

func (v *Inventory) surveyArea(ctx context.Context, claims bool) error {
	area, err := os.Open(v.keptArea(claims))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer area.Close()
	for {
		names, err := area.Readdirnames(limits.EvictionBatch.Max)
		if errors.Is(err, io.EOF) {
			return nil
		}
		folders := map[Kept]string{}
		for _, name := range names {
			folders[Kept{Claim: claims, Name: name}] = ""
		}
		if err := cmp.Or(err, v.MeasureKept(ctx, folders)); err != nil {
			return err
		}
	}
}

// KeptUsage is a node's keep budget in bytes, and what each namespace uses of it.
type KeptUsage struct {
	Budget      int64
	ByNamespace map[string]KeptUse
}

// KeptUsage returns the use as it was last measured.
func (v *Inventory) KeptUsage(budget KeepBudget) (*KeptUsage, error) {
	space, err := disk.SpaceOf(v.dir.Root)
	u := &KeptUsage{Budget: budget.orDefault().Of(space), ByNamespace: map[string]KeptUse{}}
	return u, cmp.Or(err, v.view(func(x index) error {
		sizes := x.Bucket(keptSizesBucket)
		if sizes == nil {
			return nil
		}
		return sizes.ForEach(func(key, size []byte) error {
			use := u.ByNamespace[string(key[1:])]
			if string(key[:1]) == claimPrefix {
				use.Claims = decodeNumber(size)
			} else {
				use.Keyed = decodeNumber(size)
			}
			u.ByNamespace[string(key[1:])] = use
			return nil
		})
	}))
}

// Total adds up all namespaces.
func (u *KeptUsage) Total() (total KeptUse) {
	for _, use := range u.ByNamespace {
		total.Claims, total.Keyed = total.Claims+use.Claims, total.Keyed+use.Keyed
	}
	return total
}

// Admit returns an error if a namespace may make no further claim or keyed artifact here. One that has less than an equal share
// may go beyond the budget. No namespace counts for more than the whole budget, so one huge claim cannot use that margin up.
func (u *KeptUsage) Admit(namespace string) error {
	var counted int64
	sharers := int64(1)
	for other, use := range u.ByNamespace {
		counted += min(use.Claims+use.Keyed, u.Budget)
		if other != namespace {
			sharers++
		}
	}
	own, total := u.ByNamespace[namespace], u.Total()
	if limits.Admits(u.Budget, counted+1, own.Claims+own.Keyed < u.Budget/sharers) {
		return nil
	}
	return fmt.Errorf("claims and artifacts saved under a key take %s of the node's -keep-budget of %s, and namespace %s has %s of that; "+
		"delete some with `weir claim delete` or `weir artifact delete`, or raise the budget",
		FormatBytes(total.Claims+total.Keyed), FormatBytes(u.Budget), namespace, FormatBytes(own.Claims+own.Keyed))
}
