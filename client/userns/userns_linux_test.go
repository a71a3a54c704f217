package userns

import (
	"slices"
	"testing"

	"github.com/moby/sys/user"
)

func TestContainersGetEveryIDOfTheNamespaceOnce(t *testing.T) {
	ids := func(first, parent, count int64) user.IDMap {
		return user.IDMap{ID: first, ParentID: parent, Count: count}
	}
	for name, c := range map[string]struct {
		own          int64
		ranges, want []user.IDMap
	}{
		"one ID":              {1000, []user.IDMap{ids(1000, 1000, 1)}, []user.IDMap{ids(0, 1000, 1)}},
		"subordinate IDs":     {1000, []user.IDMap{ids(1000, 1000, 1), ids(100000, 100000, 65536)}, []user.IDMap{ids(0, 1000, 1), ids(1, 100000, 65536)}},
		"root of a container": {0, []user.IDMap{ids(0, 100000, 65536)}, []user.IDMap{ids(0, 0, 1), ids(1, 1, 65535)}},
		"inside a range":      {5, []user.IDMap{ids(0, 0, 10)}, []user.IDMap{ids(0, 5, 1), ids(1, 0, 5), ids(6, 6, 4)}},
	} {
		if got := numberFrom(c.own, c.ranges); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
