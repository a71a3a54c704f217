package eval

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// loads orders a task's input artifacts.
func (f *fields) loads() (loads []structs.ArtifactInput) {
	for _, a := range f.body.InputArtifacts {
		field, declared := "input artifact "+a.Name, findDeclared(f.Template(f.body).Inputs.Artifacts, a.Name)
		if declared.Path == "" {
			continue
		}
		parts, err := f.inputParts(a)
		if a.Optional && errors.Is(err, errNoEntry) {
			continue
		}
		f.fail(field, f.withRemedy(err, a, f.body))
		loads = append(loads, structs.ArtifactInput{
			Name: a.Name, Path: path.Join("/", f.artifactPath(field, declared.Path)), Parts: parts, Optional: a.Optional,
			Mode: declared.Mode, RecurseMode: declared.RecurseMode, Credentials: f.credentials(field, a.Place),
		})
	}
	return loads
}

// artifactPath may be relative. As in Argo, an input's then starts at the root, and an output's in the working directory.
func (f *fields) artifactPath(field, text string) string {
	clean := path.Clean(f.text(field, text))
	if path.Join("/", clean) == "/" {
		f.fail(field, errors.New("its path must name a file or a folder below /"))
	}
	return clean
}

// parts finds the bytes that a reference stands for now.
func (c *Context) parts(a structs.Artifact) ([]structs.ArtifactPart, error) {
	parts := []structs.ArtifactPart{{Artifact: a}}
	switch {
	case a.Deleted:
		return nil, errors.New("artifactGC has deleted it")
	case !a.Located() || (a.Held != nil && a.Held.Kept):
		var err error
		parts, err = c.keyedParts(path.Join(a.Key, a.SubPath), a.Packing)
		if err != nil {
			return nil, err
		}
	}
	for _, part := range parts {
		if err := c.reachable(part.Held); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// reachable says why an artifact that was held is gone, if it is.
func (c *Context) reachable(held *structs.Held) error {
	if held == nil {
		return nil
	}
	const advice = "; only an artifact repository outlives nodes and workflows"
	switch node := c.Draft.Node(held.Node); {
	case node == nil || node.Purging:
		return errors.New("the node that held it was purged" + advice)
	case node.Status == structs.NodeLost:
		return fmt.Errorf("the node %s, which holds it, was lost"+advice, node.Name)
	case held.Kept:
		return nil
	}
	if s := c.Draft.Step(held.Workflow, held.Step); s == nil || s.Allocation != held.Allocation || c.Draft.Workflow(held.Workflow).Namespace != c.Header.Namespace {
		return errors.New("its node removed it when the step that made it was archived, deleted or retried" + advice)
	}
	return nil
}

// keyedParts reads the nodes' artifacts as a bucket: a key is an object, a part of a folder, or the prefix of several.
func (c *Context) keyedParts(key string, packing structs.Packing) (parts []structs.ArtifactPart, _ error) {
	key = cleanKey(key) // It may come from a cache, which anybody can write.
	if err := checkKey(key); err != nil {
		return nil, err
	}
	for at := key; at != "." && parts == nil; at = path.Dir(at) {
		row := c.Draft.KeyedArtifact(c.Header.Namespace, at)
		if row == nil {
			continue
		}
		if a := row.Artifact; a.IsTree() {
			a.SubPath, _ = below(at, key)
			parts = append(parts, structs.ArtifactPart{Artifact: a})
		} else if at == key {
			return []structs.ArtifactPart{{Artifact: readAs(a, packing)}}, nil
		}
	}
	for row := range c.Draft.ArtifactsBelow(c.Header.Namespace, key) {
		if parts != nil && parts[0].Below == "" && parts[0].Held.Allocation < row.Artifact.Held.Allocation && parts[0].SubPath != "" {
			parts = parts[1:] // an older folder further up need not have this part at all
		}
		parts = append(parts, structs.ArtifactPart{Artifact: readAs(row.Artifact, structs.PackingNone), Below: strings.TrimPrefix(row.Artifact.Key, key+"/")})
		if err := limits.MountedFiles.Check("the number of artifacts under the key", len(parts)); err != nil {
			return nil, err
		}
	}
	c.charge(rowBytes * len(parts))
	if parts == nil {
		return nil, fmt.Errorf("the key %.200q was %w among the artifacts of namespace %s", key, errNoEntry, c.Header.Namespace)
	}
	return parts, nil
}

// readAs has a stored artifact unpacked as its reader asks, and not as its writer packed it.
func readAs(a structs.Artifact, packing structs.Packing) structs.Artifact {
	if a.IsTree() {
		return a
	}
	unpacks := cmp.Or(packing, structs.PackingTar) == cmp.Or(a.Packing, structs.PackingTar)
	a.Packing, a.Folder = packing, a.Folder && unpacks
	return a
}

// saves orders a task's output artifacts.
func (f *fields) saves() (saves []structs.ArtifactOutput) {
	for _, declared := range f.Template(f.body).Outputs.Artifacts {
		field := "output artifact " + declared.Name
		save := structs.ArtifactOutput{Artifact: f.located(&declared, f.body), Path: f.artifactPath(field, declared.Path)}
		save.Name, save.Optional, save.GlobalName = declared.Name, declared.Optional, f.text(field, declared.GlobalName)
		file := declared.Name + ".tgz"
		switch save.Packing {
		case structs.PackingNone:
			file = path.Base(save.Path)
		case structs.PackingZip:
			file = declared.Name + ".zip"
		case structs.PackingTar:
			save.Level = declared.Archive.Tar.CompressionLevel
		}
		f.address(field, &save, file, declared.ArtifactGC)
		saves = append(saves, save)
	}
	return saves
}

// logSave orders a task's log to be saved, if that is asked for.
func (f *fields) logSave() *structs.ArtifactOutput {
	if !f.archivesLogs() {
		return nil
	}
	save := &structs.ArtifactOutput{Artifact: structs.Artifact{Name: structs.LogArtifact, Packing: structs.PackingNone}}
	f.address("archiveLogs", save, "main.log", nil)
	if save.Collect == structs.CollectOnCompletion {
		save.Collect = structs.CollectOnDeletion // or it would go before anyone could read it
	}
	return save
}

// address completes an output's place, and says when it is deleted.
func (f *fields) address(field string, save *structs.ArtifactOutput, file string, gc *spec.ArtifactGC) {
	kept := save.Key != ""
	if save.Address().ReadOnly {
		f.fail(field, fmt.Errorf("it can be saved only to %s and http", repositoryKinds))
	}
	var strategy spec.ArtifactGCStrategy
	if gc != nil {
		strategy = gc.Strategy
	}
	if all := f.Program.Spec.ArtifactGC; all != nil {
		strategy = cmp.Or(strategy, all.Strategy)
	}
	text := cmp.Or(f.text(field, string(strategy)), "Never")
	if !save.Located() && !kept {
		st, err := f.defaultStore(f.body)
		f.fail(field, err)
		folder := f.text("keyFormat", st.folder)
		f.fail(field, st.assign(&save.Artifact, folder+"/"+file))
		if save.Address().Repository && text != "Never" {
			// A later workflow or attempt has the same names, and must not lose its objects to this one's clean-up.
			f.fail(field, st.assign(&save.Artifact, folder+"/"+f.body.Allocation.String()+"/"+file))
		}
		kept = st.explicit
	}
	if s := f.body; !save.Located() {
		save.Held = &structs.Held{Node: s.Node, Allocation: s.Allocation, Name: save.Name, Kept: kept, Workflow: s.Workflow, Step: s.Seq}
	}
	save.Credentials = f.credentials(field, save.Place)

	switch {
	case text == "Never":
	case save.HTTP != nil:
		f.fail(field, errors.New("artifactGC cannot delete from an http location; give it the strategy Never"))
	case text == "OnWorkflowCompletion":
		save.Collect = structs.CollectOnCompletion
	case text == "OnWorkflowDeletion":
		save.Collect = structs.CollectOnDeletion
	default:
		f.fail(field, fmt.Errorf("%.80q is no strategy of artifactGC", text))
	}
}

func (f *fields) credentials(field string, place structs.Place) structs.Credentials {
	credentials, err := f.Draft.Credentials(f.Header.Namespace, place)
	f.fail(field, err)
	return credentials
}

// globalArtifacts lists the workflow's output artifacts under their global names.
func (c *Context) globalArtifacts() (artifacts []structs.Artifact) {
	for global := range c.Draft.Globals(c.Header.ID) {
		if global.Artifact != nil {
			artifacts = append(artifacts, *global.Artifact)
		}
	}
	return artifacts
}
