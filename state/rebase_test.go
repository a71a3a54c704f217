package state

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/weirflow/weir/structs"
)

func stateWith(t *testing.T, cluster structs.Cluster, tokens ...string) *View {
	store := NewStore()
	err := store.Restore(func(put func(structs.Row)) error {
		cluster.Index, cluster.Tokens = cmp.Or(cluster.Index, 5), len(tokens) > 0
		put(&cluster)
		for _, name := range tokens {
			put(&structs.Token{Hash: name, Name: name})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return store.View()
}

func rebased(t *testing.T, backup, current *View) *View {
	store := NewStore()
	err := store.Restore(func(put func(structs.Row)) error {
		for row := range NewRebase(backup.Cluster(), current, structs.Request{}, 1).Rows(backup.Rows()) {
			put(row)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return store.View()
}

func TestARestoreOpensNothing(t *testing.T) {
	of := func(lineage structs.Lineage, tokens ...string) *View {
		return stateWith(t, structs.Cluster{Lineage: lineage}, tokens...)
	}
	used := func(lineage structs.Lineage, index structs.Index, tokens ...string) *View {
		return stateWith(t, structs.Cluster{Lineage: lineage, Index: index, LastWorkflow: 1}, tokens...)
	}
	earlier, later, foreign := used("a", 5, "admin", "revoked"), used("a", 9, "admin", "newer"), used("x", 7, "stranger")
	moved := func(backup *View) *View { return rebased(t, backup, of("b", "temporary")) }
	// The tokens came from the earlier backup, and the cluster has been resumed.
	resumed := stateWith(t, structs.Cluster{Lineage: "a b", TokensFrom: 5, LastWorkflow: 1}, "admin", "revoked")
	for name, test := range map[string]struct {
		backup, current *View
		want            []string
	}{
		"from before the first token":       {of("a"), of("a", "admin"), []string{"admin"}},
		"from before a revocation":          {of("a", "admin", "revoked"), of("a", "admin", "newer"), []string{"admin", "newer"}},
		"the same under -dev":               {of("", "admin", "revoked"), of("", "admin"), []string{"admin"}},
		"the same after a move":             {of("a", "admin", "revoked"), of("a b", "admin"), []string{"admin"}},
		"of an open cluster":                {of("a"), of("b", "admin"), []string{"admin"}},
		"into new servers":                  {of("a", "admin", "ci"), of("b", "temporary"), []string{"admin", "ci"}},
		"into new servers without a token":  {of("a", "admin"), of("b"), []string{"admin"}},
		"of another, into a cluster in use": {foreign, used("b", 5, "own"), []string{"own"}},
		"after an earlier one":              {later, moved(earlier), []string{"admin", "newer"}},
		"the same once resumed":             {later, resumed, []string{"admin", "newer"}},
		"after a later one":                 {earlier, moved(later), []string{"admin", "newer"}},
		"after the wrong one":               {later, moved(foreign), []string{"admin", "newer"}},
		"of another, once resumed":          {foreign, resumed, []string{"admin", "revoked"}},
		"with no tokens at all":             {of("a"), of("a"), nil},
	} {
		view := rebased(t, test.backup, test.current)
		var got []string
		for token := range All[*structs.Token](view.Reader) {
			got = append(got, token.Name)
		}
		if !slices.Equal(got, test.want) || view.Cluster().Tokens != (test.want != nil) {
			t.Errorf("a backup %s left the tokens %v, in use: %t", name, got, view.Cluster().Tokens)
		}
	}
}

func TestARestoreKeepsTheFormatAndTheKey(t *testing.T) {
	current := stateWith(t, structs.Cluster{Format: 2, KeyID: "present"})
	if c := rebased(t, stateWith(t, structs.Cluster{}), current).Cluster(); c.Format != 2 || c.Migrating == 0 || c.KeyID != "present" {
		t.Errorf("a backup of format 1 gave %+v", c)
	}
	if c := rebased(t, stateWith(t, structs.Cluster{Format: 2, KeyID: "earlier"}), current).Cluster(); c.Migrating != 0 || c.KeyID != "present" {
		t.Errorf("a backup of format 2 gave %+v", c)
	}
}

func TestRebasedRowsAreInOrderAndEachKeyComesOnce(t *testing.T) {
	request := structs.Request{ID: "m", Digest: "new"}
	backup := []structs.Row{
		&structs.Cluster{Index: 5, Tokens: true},
		&structs.Version{Scope: structs.ScopeDeletions, Index: 2}, &structs.Version{Scope: structs.ListScope("default"), Index: 3},
		&structs.Expiry{At: 1, Request: "a"}, &structs.Expiry{At: math.MaxInt64, Request: "z"},
		&structs.Request{ID: "a"}, &structs.Request{ID: "m", Digest: "old"}, &structs.Request{ID: "z"},
		&structs.Token{Hash: "revoked"}, &structs.BackupPart{Seq: 1},
	}
	slices.SortFunc(backup, compareRows)
	rebase := NewRebase(backup[0].(*structs.Cluster), stateWith(t, structs.Cluster{}, "admin"), request, 2)
	rows, counts := slices.Collect(rebase.Rows(slices.Values(backup))), map[structs.Table]int{}
	for i, row := range rows {
		counts[row.Table()]++
		if i > 0 && compareRows(rows[i-1], row) >= 0 {
			t.Errorf("%+v follows %+v", row, rows[i-1])
		}
		if r, ok := row.(*structs.Request); ok && r.ID == request.ID && (r.Digest != request.Digest || r.Receipt.Index != rebase.Cluster.Index) {
			t.Errorf("the request is remembered as %+v", r)
		}
	}
	want := map[structs.Table]int{structs.TableCluster: 1, structs.TableVersions: 2, structs.TableExpiries: 3, structs.TableRequests: 3, structs.TableTokens: 1}
	if !maps.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
}
