package move

import "testing"

func TestOwnersMoveAsContainersSeeThem(t *testing.T) {
	var root idMap
	single := idMap{{ParentID: 998, Count: 1}}
	many := idMap{{ParentID: 998, Count: 1}, {ID: 1, ParentID: 700_000, Count: 65536}}
	few := idMap{{ParentID: 501, Count: 1}, {ID: 1, ParentID: 900_000, Count: 1000}}
	for name, c := range map[string]struct {
		from, to idMap
		id       uint32
		want     int
		isSame   bool
	}{
		"other ranges":          {many, few, 700_999, 900_999, true},
		"beyond the range":      {many, few, 701_000, -1, false},
		"a container's root":    {many, few, 998, 501, true},
		"to root":               {many, root, 700_999, 1000, true},
		"from root":             {root, many, 1000, 700_999, true},
		"to a single ID":        {many, single, 700_999, -1, false},
		"root to a single ID":   {root, single, 0, -1, false},
		"a single ID to root":   {single, root, 998, -1, false},
		"a single ID to many":   {single, many, 998, -1, false},
		"between single IDs":    {single, single, 998, -1, true},
		"an engine's container": {single, root, 1000, 1000, true},
	} {
		if got, isSame := c.to.fromStream(c.from.toStream(c.id)); got != c.want || isSame != c.isSame {
			t.Errorf("%s: got %d and %t", name, got, isSame)
		}
	}
}
