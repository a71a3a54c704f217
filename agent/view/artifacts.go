package view

import (
	"encoding/json"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
)

// archives is Argo's archive field for each packing that has one.
var archives = [...]json.RawMessage{
	structs.PackingTar: []byte(`{"tar":{}}`), structs.PackingZip: []byte(`{"zip":{}}`), structs.PackingNone: []byte(`{"none":{}}`),
}

// artifacts shows a step's inputs or outputs, with those paths of its template that need no rendering.
func artifacts(header *structs.Workflow, stored []structs.Artifact, declared []spec.Artifact) (list []api.Artifact) {
	for _, a := range stored {
		shown := artifact(header, &a)
		if i := slices.IndexFunc(declared, func(d spec.Artifact) bool { return d.Name == a.Name }); i >= 0 && !lang.HasTag(declared[i].Path) {
			shown.Path = declared[i].Path
		}
		list = append(list, shown)
	}
	return list
}

func artifact(header *structs.Workflow, a *structs.Artifact) api.Artifact {
	shown := api.Artifact{
		Name: a.Name, SubPath: a.SubPath, GlobalName: a.GlobalName, Optional: a.Optional, Deleted: a.Deleted, Bytes: a.Bytes, SHA256: a.SHA256,
	}
	_ = json.Unmarshal(asJSON(a.ShownLocation()), &shown) // The spec and the API have the same key for each store.
	if int(a.Packing) < len(archives) {
		shown.Archive = archives[a.Packing]
	}
	if a.Held != nil {
		shown.NodeID = string(a.Held.Node)
		shown.Deleted = a.Deleted || (header.Archived && !a.Held.Kept) // Archiving removes what is not kept.
	}
	return shown
}
