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

// This file tells a node where to load a task's input artifacts from, and where to save its outputs and its log.

// loads tells a node how to load a task's input artifacts.
func (f *fields) loads() (loads []structs.ArtifactInput) {
	for _, a := range f.body.InputArtifacts {
		field := "input artifact " + a.Name
		declared := findDeclared(f.Template(f.body).Inputs.Artifacts, a.Name)
		if declared.Path == "" {
			continue
		}
		parts, err := f.inputParts(a.WithRawData(f.scope.text))
		if a.Optional && errors.Is(err, errNoEntry) {
			continue
		}
		f.fail(field, f.withRemedy(err, a, f.body))
		loads = append(loads, structs.ArtifactInput{
			Name: a.Name, Path: path.Join("/", f.artifactPath(field, declared.Path)), Parts: parts, Optional: a.Optional,
			Mode: declared.Mode, RecurseMode: declared.RecurseMode, Credentials: f.credentials(field, a.Location),
		})
	}
	return loads
}

// artifactPath renders a path. As in Argo, a relative one starts at the root for an input, and in the working directory for an output.
func (f *fields) artifactPath(field, text string) string {
	clean := path.Clean(f.text(field, text))
	if path.Join("/", clean) == "/" {
		f.fail(field, errors.New("its path must name a file or a folder below /"))
	}
	return clean
}

// parts returns the stored artifacts that a reference stands for at present, or says why they are gone.
func (c *Context) parts(a structs.Artifact) ([]structs.ArtifactPart, error) {
	parts := []structs.ArtifactPart{{Artifact: a}}
	switch {
	case a.Deleted:
		return nil, errors.New("artifactGC has deleted it")
	case !a.Located() || (a.Held != nil && a.Held.Kept):
		var err error
		if parts, err = c.keyedParts(path.Join(a.Key, a.SubPath), a.Packing); err != nil {
			return nil, err
		}
	}
	for _, part := range parts {
		if err := c.checkStillHeld(part.Held); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// checkStillHeld fails if a node's artifact has gone with that node or with the step that saved it.
func (c *Context) checkStillHeld(held *structs.Held) error {
	if held == nil {
		return nil
	}
	const advice = "; only an artifact repository outlives nodes and workflows"
	switch node := c.Draft.Node(c.Draft.Holder(held.Node, held.Allocation)); {
	case node == nil || node.Purging:
		return errors.New("the node that held it was purged" + advice)
	case node.Status == structs.NodeLost:
		return fmt.Errorf("the node %s, which holds it, was lost"+advice, node.Name)
	case held.Kept:
		return nil
	}
	if s := c.Draft.Step(held.Workflow, held.Step); s == nil || s.Allocation != held.Allocation || c.Draft.Workflow(held.Workflow).Namespace != c.Header.Namespace {
		return errors.New("its node removed it when the step that made it was deleted or retried" + advice)
	}
	return nil
}

// keyedParts looks a key up among the KeyedArtifacts, as if they were the objects of a bucket.
// The key may name one artifact, or a part of a folder that was saved further up, or be the prefix of several artifacts.
func (c *Context) keyedParts(key string, packing structs.Packing) (parts []structs.ArtifactPart, _ error) {
	key = cleanKey(key) // It may come from a cache, which anybody in the namespace can write.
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
		// Drop an older folder from further up, which may have nothing at this key and would then fail the load.
		if parts != nil && parts[0].SubPath != "" && parts[0].Below == "" && parts[0].Held.Allocation < row.Artifact.Held.Allocation {
			parts = parts[1:]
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

// readAs gives a stored artifact the packing that its reader declares, since a bucket would not know the writer's.
func readAs(a structs.Artifact, packing structs.Packing) structs.Artifact {
	if a.IsTree() {
		return a
	}
	unpacks := cmp.Or(packing, structs.PackingTar) == cmp.Or(a.Packing, structs.PackingTar)
	a.Packing, a.Folder = packing, a.Folder && unpacks
	return a
}

// saves tells a node how to save a task's output artifacts.
func (f *fields) saves() (saves []structs.ArtifactOutput) {
	for _, declared := range f.Template(f.body).Outputs.Artifacts {
		field := "output artifact " + declared.Name
		save := structs.ArtifactOutput{Artifact: f.atLocation(&declared, f.body), Path: f.artifactPath(field, declared.Path)}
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
		f.completeOutput(field, &save, file, declared.ArtifactGC)
		saves = append(saves, save)
	}
	return saves
}

// logSave tells a node how to save a task's log. It returns nil if logs are not archived.
func (f *fields) logSave() *structs.ArtifactOutput {
	if !f.archivesLogs() {
		return nil
	}
	save := &structs.ArtifactOutput{Artifact: structs.Artifact{Name: structs.LogArtifact, Packing: structs.PackingNone}}
	f.completeOutput("archiveLogs", save, "main.log", nil)
	if save.Collect == structs.CollectOnCompletion {
		save.Collect = structs.CollectOnDeletion // Otherwise the log would be deleted before anyone could read it.
	}
	return save
}

// completeOutput gives an output its location, its credentials and its time of deletion. file is the last part of a default key.
func (f *fields) completeOutput(field string, save *structs.ArtifactOutput, file string, gc *spec.ArtifactGC) {
	if save.Address().ReadOnly {
		f.fail(field, fmt.Errorf("it can be saved only to %s and http", repositoryKinds))
	}
	var declared spec.ArtifactGCStrategy
	if gc != nil {
		declared = gc.Strategy
	}
	if all := f.Program.Spec.ArtifactGC; all != nil {
		declared = cmp.Or(declared, all.Strategy)
	}
	strategy := cmp.Or(f.text(field, string(declared)), "Never")
	// A key that the workflow chose may be read by later workflows, so a node keeps what is saved under it.
	kept := save.Key != ""
	if !save.Located() && !kept {
		store, err := f.defaultStore(f.body)
		f.fail(field, err)
		folder := f.text("keyFormat", store.folder)
		if store.location.Address().Repository && strategy != "Never" {
			// A later workflow or attempt has the same names, and must not lose its objects to this one's clean-up.
			folder += "/" + f.body.Allocation.String()
		}
		f.fail(field, store.assign(&save.Artifact, folder+"/"+file))
		kept = store.explicit
	}
	if !save.Located() {
		s := f.body
		save.Held = &structs.Held{Node: s.Node, Allocation: s.Allocation, Name: save.Name, Kept: kept, Workflow: s.Workflow, Step: s.Seq}
	}
	save.Credentials = f.credentials(field, save.Location)
	switch {
	case strategy == "Never":
		save.Collect = structs.CollectNever
	case save.HTTP != nil:
		f.fail(field, errors.New("artifactGC cannot delete from an http location; give it the strategy Never"))
	case strategy == "OnWorkflowCompletion":
		save.Collect = structs.CollectOnCompletion
	case strategy == "OnWorkflowDeletion":
		save.Collect = structs.CollectOnDeletion
	default:
		f.fail(field, fmt.Errorf("%.80q is no strategy of artifactGC", strategy))
	}
}

func (f *fields) credentials(field string, location structs.Location) structs.Credentials {
	credentials, err := f.Draft.Credentials(f.Header.Namespace, location)
	f.fail(field, err)
	return credentials
}
