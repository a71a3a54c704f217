// Package structs defines the stored format: the rows that servers replicate, and the tasks and reports
// that nodes keep on disk. What is only sent is in package msg. Nothing here does I/O.
//
// A row is immutable once it is in a plan or a store: copy it, and any slice or map in it, to change it.
// Field names and the numbers of constants are part of the stored format, so they are only ever added to.
// fsm/testdata/schema.txt holds them to that.
package structs

import (
	"encoding/binary"
	"math/bits"
)

// Table identifies one kind of row.
type Table uint8

const (
	TableCluster Table = iota + 1
	TableVersions
	TableWorkflows
	TableNames
	TableListings
	TableSpecs
	TableSteps
	TableValues
	TableGlobals
	TableWaiters
	TableTimers
	TableCursors
	TableNodes
	TableAllocations
	TableCleanups
	TableConfigMaps
	TableRequests
	TableLocks
	TableHolders
	TableContests
	TableRetained
	TableArchivedNames
	TableChunks
	TableSecrets
	TableTokens
	TableBackupParts
	TableObjects
	TableCrons
	TableClaims
	TableKeyedArtifacts
	TableDisposals
	TableOccupancies
	TableRelocations
	TableRanks
	TableExpiries
	TableTallies
	TableEvictions
	TablePostings
	TableZones
	TableCaches
	TableCacheEntries
	TableCacheRanks
	TableCachePins
	TableQuotas
	TableSecretTexts
	TableSecretUses
	TableJumps
)

// Row is one stored record. Rows of a table sort by key, which is their only index.
type Row interface {
	Table() Table
	Key() string
}

// Tables describes each table at its number. Entry 0 is unused.
var Tables = [...]struct {
	Name string
	New  func() Row
}{
	TableCluster:        {"cluster", func() Row { return new(Cluster) }},
	TableVersions:       {"versions", func() Row { return new(Version) }},
	TableWorkflows:      {"workflows", func() Row { return new(Workflow) }},
	TableNames:          {"names", func() Row { return new(Name) }},
	TableListings:       {"listings", func() Row { return new(Listing) }},
	TableSpecs:          {"specs", func() Row { return new(Spec) }},
	TableSteps:          {"steps", func() Row { return new(Step) }},
	TableValues:         {"values", func() Row { return new(LargeValue) }},
	TableGlobals:        {"globals", func() Row { return new(Global) }},
	TableWaiters:        {"waiters", func() Row { return new(Waiter) }},
	TableTimers:         {"timers", func() Row { return new(Timer) }},
	TableCursors:        {"cursors", func() Row { return new(Cursor) }},
	TableNodes:          {"nodes", func() Row { return new(Node) }},
	TableAllocations:    {"allocations", func() Row { return new(Allocation) }},
	TableCleanups:       {"cleanups", func() Row { return new(Cleanup) }},
	TableConfigMaps:     {"configmaps", func() Row { return new(ConfigMap) }},
	TableRequests:       {"requests", func() Row { return new(Request) }},
	TableLocks:          {"locks", func() Row { return new(Lock) }},
	TableHolders:        {"holders", func() Row { return new(Holder) }},
	TableContests:       {"contests", func() Row { return new(Contest) }},
	TableRetained:       {"retained", func() Row { return new(Retained) }},
	TableArchivedNames:  {"archivednames", func() Row { return new(ArchivedName) }},
	TableChunks:         {"chunks", func() Row { return new(Chunk) }},
	TableSecrets:        {"secrets", func() Row { return new(Secret) }},
	TableTokens:         {"tokens", func() Row { return new(Token) }},
	TableBackupParts:    {"backupparts", func() Row { return new(BackupPart) }},
	TableObjects:        {"objects", func() Row { return new(Object) }},
	TableCrons:          {"crons", func() Row { return new(Cron) }},
	TableClaims:         {"claims", func() Row { return new(Claim) }},
	TableKeyedArtifacts: {"keyedartifacts", func() Row { return new(KeyedArtifact) }},
	TableDisposals:      {"disposals", func() Row { return new(Disposal) }},
	TableOccupancies:    {"occupancies", func() Row { return new(Occupancy) }},
	TableRelocations:    {"relocations", func() Row { return new(Relocation) }},
	TableRanks:          {"ranks", func() Row { return new(Rank) }},
	TableExpiries:       {"expiries", func() Row { return new(Expiry) }},
	TableTallies:        {"tallies", func() Row { return new(Tally) }},
	TableEvictions:      {"evictions", func() Row { return new(Eviction) }},
	TablePostings:       {"postings", func() Row { return new(Posting) }},
	TableZones:          {"zones", func() Row { return new(Zone) }},
	TableCaches:         {"caches", func() Row { return new(Cache) }},
	TableCacheEntries:   {"cacheentries", func() Row { return new(CacheEntry) }},
	TableCacheRanks:     {"cacheranks", func() Row { return new(CacheRank) }},
	TableCachePins:      {"cachepins", func() Row { return new(CachePin) }},
	TableQuotas:         {"quotas", func() Row { return new(Quota) }},
	TableSecretTexts:    {"secrettexts", func() Row { return new(SecretText) }},
	TableSecretUses:     {"secretuses", func() Row { return new(SecretUse) }},
	TableJumps:          {"jumps", func() Row { return new(Jump) }},
}

// Valid reports whether this version of Weir has the table.
func (t Table) Valid() bool { return t > 0 && int(t) < len(Tables) }

func (t Table) String() string {
	if !t.Valid() {
		return "unknown"
	}
	return Tables[t].Name
}

// key builds a row's key from parts that sort in the order given.
type key []byte

func newKey() key { return make(key, 0, 64) }

// number appends a length and then the significant bytes, so small numbers are short and all sort.
func (k key) number(n uint64) key {
	var digits [8]byte
	binary.BigEndian.PutUint64(digits[:], n)
	size := (bits.Len64(n) + 7) / 8
	return append(append(k, byte(size)), digits[len(digits)-size:]...)
}

// descending appends a number so that larger ones sort first.
func (k key) descending(n int64) key {
	return binary.BigEndian.AppendUint64(k, ^(uint64(n) + 1<<63))
}

// text appends a string and a terminator, so that no part is a prefix of another.
func (k key) text(s string) key { return append(append(k, s...), 0) }
